"""The limits on the size of an input.

They are far above the largest capture we know of, which has 50,020 blocks, and are there to turn a
damaged or hostile file into a message rather than a lack of memory.
"""

MAX_BYTES = 512 * 2**20
MAX_BLOCKS = 1_000_000
MAX_LINES = 20_000_000
"""The most lines in a file that is reduced by lines."""
MAX_NESTING = 100_000
"""The deepest nesting of brackets or inline blocks in a file's text."""

GC_THRESHOLD = 100_000
"""The allocations between two garbage collections, where Python's default is 700. A large module is
millions of objects, and none is in a cycle."""

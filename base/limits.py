"""How large an input may be. The largest capture we know of has 50,020 blocks."""

MAX_BYTES = 512 * 2**20
MAX_BLOCKS = 1_000_000
MAX_LINES = 20_000_000  # of a file that is reduced by lines
MAX_NESTING = 100_000  # of brackets or inline blocks in a file's text

GC_THRESHOLD = 100_000  # a large module is millions of objects, and none is in a cycle

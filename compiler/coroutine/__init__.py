"""Cuts a coroutine into stages, which keep their state in a frame.

`pipeline` runs the passes: `distill` finds the stages and their state, `checker` checks that,
`layout` assigns the frame's fields, `split` cuts the code, and `materialize` makes a module of each
piece. docs/coroutines.md has a worked example. The passes share these words:

- An *atom* is the unit of state: a scalar variable, or one element of an array.
- A *scope* is the blocks of one stage, and a *transition* is an edge out of it.
- The *token* is the field of the frame that says which stage is to run next.
- A *lane* is one bit of a word in which Booleans are packed. It is no lane of a subgroup.
- A *dormant* atom is live across a stage that neither reads nor writes it.
"""

from .describe import describe_field, describe_frame
from .pipeline import Coroutine, LoweredStage, lower

__all__ = ["Coroutine", "LoweredStage", "describe_field", "describe_frame", "lower"]

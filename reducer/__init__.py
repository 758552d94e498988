"""Shrinks a document while a test keeps failing.

To read the package, start with `reduction.py`, which runs the passes of `passes/` over the
`Document` protocol. `formats/` implements that protocol for each kind of file. `intake/` finds the
module and the command in what a user has, and `running/` is the rest of `cfgcut reduce`.

The words that this package uses:

- A *document* is an immutable file in any format, and its *outline* is its control-flow graph.
- An *edit* is one of a closed set of changes. A *part* is a document's name for something that an
  edit can remove, and an *aspect* is a kind of part. A *move* is an edit that a pass offers.
- A *candidate* is an edited document. It *fails*, and is *accepted*, if it still shows the bug;
  llvm-reduce would call it interesting. Otherwise the test *refuses* it.
- *Payload* is what a block does besides choosing its successor. A *slot* is one numbered edge out
  of a block, and a *fork* is a block with several.
- A *signature* is a failure's message without what changes from one input or run to the next.
- A *judge* says whether a document fails: a user's command, or a target. A *session* is one
  reduction under a judge, which it watches for flakiness.
"""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Shrink a document while a test keeps failing.

The words that this package uses:

- A *document* is an immutable file in any format, and its *outline* is its control flow.
- An *edit* is one of a closed set of changes. A *part* is a document's name for something that an
  edit can remove, and an *aspect* is a kind of part. A *move* is an edit that a pass offers.
- A *candidate* is an edited document. It *fails*, and is accepted, if it still shows the bug.
  Otherwise the test *refuses* it.
- *Payload* is what a block does besides choosing its successor. A *slot* is one numbered edge out
  of a block, and a *fork* is a block with several.
- A *judge* says whether a document fails: a user's command, or a target. A *session* is one
  reduction under a judge, which it watches for flakiness.
"""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Makes `.cfg` modules reducible.

`document` takes the reducer's edits and hands each to the file for its kind: `control` for the
graph, `statements` for instructions, `declarations`, `functions`, `retyping` and `abstraction`.
`flow` then repairs what an edit left undefined.
"""

from .document import CfgDocument, read

__all__ = ["CfgDocument", "read"]

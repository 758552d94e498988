from .document import Document, Size
from .errors import DoesNotFail, FormatError, ReducerError
from .formats.cfg import CfgDocument
from .formats.table import parse_document, read_document
from .reduction import reduce
from .result import Reduction, Step

__all__ = [
    "CfgDocument",
    "Document",
    "DoesNotFail",
    "FormatError",
    "ReducerError",
    "Reduction",
    "Size",
    "Step",
    "parse_document",
    "read_document",
    "reduce",
]

from .document import Document, Size
from .errors import DoesNotFail, FormatError, ReducerError
from .formats.cfg import CfgDocument
from .formats.table import parse_document, read_document
from .reduction import reduce
from .result import Reduction, Step

__all__ = ['Document', 'Size', 'DoesNotFail', 'FormatError', 'ReducerError', 'CfgDocument', 'parse_document', 'read_document', 'reduce', 'Reduction', 'Step']

"""LLVM IR, edited as text so that it stays in the dialect in which it came."""

from .bitcode import other_form, read_bitcode
from .document import LlvmDocument, read
from .library import MAGIC
from .reader import ONCE, OPENING

__all__ = ["MAGIC", "ONCE", "OPENING", "LlvmDocument", "other_form", "read", "read_bitcode"]

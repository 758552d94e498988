"""An LLVM module as a document."""

from ..ssa.document import SsaDocument
from .dialect import Llvm
from .reader import read_module
from .writer import write_module


class LlvmDocument(SsaDocument):
    """A module in LLVM's text form."""


def read(text: str, path: str) -> LlvmDocument:
    return LlvmDocument("ll", read_module(text, path), Llvm, write_module)

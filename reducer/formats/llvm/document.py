"""An LLVM module as a document."""

from ..ssa.document import SsaDocument
from .dialect import Llvm
from .reader import read_module
from .writer import write_module


def read(text: str, path: str) -> SsaDocument:
    return SsaDocument("ll", read_module(text, path), Llvm, write_module)

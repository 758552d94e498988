"""What some compilers ask of their input."""

from ...compiler.ir import Module, successors
from ...reducer.errors import ReducerError
from ...reducer.formats.table import parse_document
from ...reducer.graph import is_reducible
from .base import Capture

REDUCIBLE_PROFILES = ("reducible", "loops", "switches")
PLAIN_PROFILES = (*REDUCIBLE_PROFILES, "irreducible")
"""For compilers to which a suspend is a jump, and a coroutine's state only more to compile."""


def irreducibility(subject: Module | Capture) -> str | None:
    """Why a compiler that takes only reducible graphs need not take this."""
    if isinstance(subject, Module):
        graphs = [{block.label: successors(block.terminator) for block in subject.blocks}]
    else:
        try:
            document = parse_document(subject.data, f"capture{subject.suffix}")
        except ReducerError as error:
            return str(error)
        graphs = [function.graph() for function in document.outline()]
    return None if all(map(is_reducible, graphs)) else "a cycle has several entries"

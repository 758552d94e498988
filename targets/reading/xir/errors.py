"""The reasons why XIR may have no meaning here."""

from ....base.errors import Trouble
from ....compiler.errors import InvalidModule
from ....reducer.formats.ssa.model import Statement

PATH = "output.xir"
"""What messages call the text."""


class UnsupportedXir(Trouble):
    """The XIR may well be valid, but cfgcut does not know what it means. That is no verdict."""


class OtherInterface(InvalidModule):
    """The kernel's arguments are not the buffers that it should have."""


def unsupported(what: str) -> UnsupportedXir:
    return UnsupportedXir(f"cfgcut cannot run XIR that has {what}")


def invalid_xir(cause: str, statement: Statement | None = None) -> InvalidModule:
    """Returns the error for XIR that breaks a rule of the format, and so is its writer's fault."""
    if statement:
        cause = f"{statement.op} {statement.result} {cause}"
    return InvalidModule(cause, PATH)

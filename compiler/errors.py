"""The compiler's own kinds of bad input."""

from ..base.errors import BadInput, MissingTool, UserError

__all__ = ["InvalidModule", "MissingTool", "Unwritable", "UserError"]


class InvalidModule(BadInput):
    """A module breaks a rule of the IR."""

    unnamed = "<module>"


class Unwritable(UserError):
    """A language cannot express a valid module, or would not define what the text means."""

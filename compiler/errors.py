"""The compiler's own kind of bad input."""

from ..base.errors import BadInput, MissingTool, UserError

__all__ = ["InvalidModule", "MissingTool", "UserError"]


class InvalidModule(BadInput):
    """A module breaks a rule of the IR."""

    unnamed = "<module>"

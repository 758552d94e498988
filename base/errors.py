"""The root of all errors that the command line prints as one message, with exit status 2."""

from typing import Self


class UserError(Exception):
    """An error whose message names the cause and, where there is one, the remedy."""


class Trouble(UserError):
    """cfgcut could not do its own part, so there is no verdict on the compiler under test."""


class MissingTool(Trouble):
    """A tool, extra, driver or adapter is absent; the message says what to install."""


class BadInput(UserError):
    """A mistake at a place in a file. Line and column count from 1; 0 means not known."""

    unnamed = ""
    """What a subclass calls a text that came from no file."""

    def __init__(self, cause: str, path: str | None = None, line: int = 0, column: int = 0) -> None:
        super().__init__(cause, path, line, column)
        self.cause, self.line, self.column = cause, line, column
        self.path = self.unnamed if path is None else path

    @classmethod
    def at(cls, cause: str, path: str, text: str, offset: int) -> Self:
        """Returns the error for an offset in a file's text."""
        line_start = text.rfind("\n", 0, offset) + 1
        return cls(cause, path, text.count("\n", 0, offset) + 1, offset - line_start + 1)

    @classmethod
    def truncated(cls, inside: str, path: str, text: str) -> Self:
        """Returns the error for a file that ends in the middle of something."""
        cause = f"the file ends inside {inside}; it looks truncated"
        return cls.at(cause, path, text, len(text.rstrip()))

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}:{self.column}" if self.line else self.path
        return f"{place}: {self.cause}" if place else self.cause

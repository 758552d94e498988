"""Errors that the user can mend. The command line prints each as one message."""


class ReducerError(Exception):
    """The message names the cause and, where there is one, the remedy."""


class FormatError(ReducerError):
    """A file cannot be read. Line and column count from 1; 0 means not known."""

    def __init__(self, cause: str, path: str = "<input>", line: int = 0, column: int = 0) -> None:
        super().__init__(cause, path, line, column)
        self.cause, self.path, self.line, self.column = cause, path, line, column

    @classmethod
    def at(cls, cause: str, path: str, text: str, offset: int) -> "FormatError":
        line_start = text.rfind("\n", 0, offset) + 1
        return cls(cause, path, text.count("\n", 0, offset) + 1, offset - line_start + 1)

    @classmethod
    def truncated(cls, inside: str, path: str, text: str) -> "FormatError":
        cause = f"the file ends inside {inside}; it looks truncated"
        return cls.at(cause, path, text, len(text.rstrip()))

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}:{self.column}" if self.line else self.path
        return f"{place}: {self.cause}"


class DoesNotFail(ReducerError):
    """The input passes its test, so there is nothing to reduce."""

"""Errors that the user can mend. The command line prints them as one message and exits with 2."""


class UserError(Exception):
    """The message names the cause and, where there is one, the remedy."""


class MissingTool(UserError):
    """A tool, extra, driver or adapter is absent; the message says what to install."""


class InvalidModule(UserError):
    """A module breaks a rule of the IR. Line and column count from 1; 0 means not known."""

    def __init__(self, cause: str, path: str = "<module>", line: int = 0, column: int = 0) -> None:
        super().__init__(cause, path, line, column)
        self.cause, self.path, self.line, self.column = cause, path, line, column

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}:{self.column}" if self.line else self.path
        return f"{place}: {self.cause}"

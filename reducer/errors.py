"""The reducer's own kinds of error."""

from ..base.errors import BadInput, UserError


class ReducerError(UserError):
    """A reduction cannot be done as asked."""


class FormatError(BadInput, ReducerError):
    """A file cannot be read."""

    unnamed = "<input>"


class Unreliable(ReducerError):
    """The test has stopped giving answers that a reduction could rest on."""


class DoesNotFail(ReducerError):
    """The input passes its test, so there is nothing to reduce."""


class InvalidCandidate(ReducerError):
    """A pass made a file that its format's verifier refuses. Only the strict mode checks that."""

    def __init__(self, pass_name: str, cause: str, data: bytes) -> None:
        super().__init__(
            f"the pass {pass_name!r} made an invalid candidate, a bug in cfgcut: {cause}"
        )
        self.data = data

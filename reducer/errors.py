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

"""What a compiler under test may print, and what runs each kind of output."""

from typing import Any

from ..errors import FormatError, ReducerError
from ..formats.table import parse_document
from .interface import Compiled, Meaning
from .table import INTERPRETERS


class BadOutput(ReducerError):
    """An output cannot be run. The message completes "the command ..."."""


def compiled_form(source: Meaning[Any], output: bytes) -> Compiled[Any]:
    """Returns what a compiler has printed for a module, in a form that can be compared with it."""
    if not output.strip():
        raise BadOutput("prints nothing; it must print the compiled module")
    try:
        document = parse_document(output, "its output")
    except FormatError as error:
        raise BadOutput(f"must print {source.language}: {error}") from None
    if INTERPRETERS.get(document.format) is not INTERPRETERS[source.document.format]:
        raise BadOutput(f"must print {source.language}, and prints .{document.format}")
    if (compiled := source.of(document)) is None:
        raise BadOutput(f"prints a module that defines no {source.entry}")
    return compiled

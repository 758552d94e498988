"""What a compiler under test may print, and how each kind of output is told and run."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..errors import FormatError
from ..formats.table import parse_document
from .interface import BadOutput, Compiled, Meaning
from .table import INTERPRETERS


class OutputKind(NamedTuple):
    """A kind of output in another language than its source. `targets/outputs.py` lists them."""

    name: str
    language: str
    """The `Meaning.language` of the modules that compile to it."""
    fits: Callable[[bytes], object]
    """Whether an output looks like one of this kind."""
    load: Callable[[Any, bytes], Compiled[Any]]
    """Takes the source's meaning and the output. Raises `BadOutput` if that cannot be run."""


def compiled_form(
    source: Meaning[Any], output: bytes, kinds: Sequence[OutputKind] = ()
) -> Compiled[Any]:
    """Returns what a compiler has printed for a module, in a form that can be compared with it.

    It is of the first of the `kinds` that it fits, or else a module in the source's own language.
    """
    if not output.strip():
        raise BadOutput("prints nothing; it must print the compiled module")
    kinds = [kind for kind in kinds if kind.language == source.language]
    for kind in kinds:
        if kind.fits(output):
            return kind.load(source, output)
    wanted = " or ".join([source.language, *(kind.name for kind in kinds)])
    try:
        document = parse_document(output, "its output")
    except FormatError as error:
        raise BadOutput(f"must print {wanted}: {error}") from None
    if INTERPRETERS.get(document.format) is not INTERPRETERS[source.document.format]:
        raise BadOutput(f"must print {wanted}, and prints .{document.format}")
    if (compiled := source.of(document)) is None:
        raise BadOutput(f"prints a module that defines no {source.entry}")
    return compiled

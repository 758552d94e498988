"""Which interpreter gives each format its meaning."""

from collections.abc import Callable
from typing import Any

from ..document import Document
from ..errors import ReducerError
from .interface import Meaning


def _llvm(document: Document, entry: str | None) -> Meaning[Any]:
    from ..execution.meaning import LlvmMeaning

    return LlvmMeaning(document, entry)


def _spirv(document: Document, entry: str | None) -> Meaning[Any]:
    from ..shaders.meaning import ShaderMeaning

    return ShaderMeaning(document, entry)


INTERPRETERS: dict[str, Callable[[Document, str | None], Meaning[Any]]] = {
    "ll": _llvm,
    "bc": _llvm,
    "spv": _spirv,
    "spvasm": _spirv,
}
"""By `Document.format`. Each is imported when it is first used, since most commands need none."""


def meaning_of(document: Document, entry: str | None, asker: str) -> Meaning[Any]:
    """Returns a capture's meaning. `asker` is the option or command to name if it has none."""
    if document.format not in INTERPRETERS:
        kind = "in no known format" if document.format == "lines" else f".{document.format}"
        raise ReducerError(f"{asker} runs LLVM IR or SPIR-V, and this is {kind}")
    return INTERPRETERS[document.format](document, entry)

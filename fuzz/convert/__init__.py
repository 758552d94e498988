"""Converts between formats. A capture comes in as the shape of one function, and a module goes out
whole."""

from ...reducer.document import Document
from ...reducer.formats.dot.document import of_function
from ...reducer.formats.table import SUFFIXES
from ...reducer.summary import choose_function
from ...targets.forms import check_suffix, render_module
from .abstraction import load_module, module_of
from .respelling import can_respell, respell

__all__ = [
    "SUFFIXES",
    "check_suffix",
    "convert",
    "keeps_code",
    "load_module",
    "module_of",
    "render_module",
]


def convert(document: Document, suffix: str, function: str | None = None, seed: int = 0) -> bytes:
    """Returns the document in the format of this suffix.

    Of a capture it keeps only one function's shape, unless `keeps_code` says otherwise.
    """
    suffix = check_suffix(suffix)
    if function is None and can_respell(document, suffix):
        return respell(document, suffix)
    if suffix == ".dot":  # a bare graph needs no payload, nor a block to set it up
        return of_function(choose_function(document.outline(), function)).render()
    return render_module(module_of(document, function, seed), suffix)


def keeps_code(document: Document, suffix: str, function: str | None = None) -> bool:
    """Returns whether `convert` keeps the document's instructions, and not just its graph."""
    suffix = check_suffix(suffix)
    if document.format == "cfg":
        return suffix != ".dot"
    return function is None and can_respell(document, suffix)

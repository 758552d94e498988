"""Between our module and every format: a capture comes in as its shape, a module goes out whole."""

from ...reducer.document import Document
from ...reducer.formats.dot.document import of_function
from ...reducer.summary import choose_function
from .abstraction import load_module, module_of
from .rendering import SUFFIXES, check_suffix, render_module

__all__ = ["SUFFIXES", "check_suffix", "convert", "load_module", "module_of", "render_module"]


def convert(document: Document, suffix: str, function: str | None = None, seed: int = 0) -> bytes:
    if check_suffix(suffix) == ".dot":  # a bare graph needs no payload, nor a block to set it up
        return of_function(choose_function(document.outline(), function)).render()
    return render_module(module_of(document, function, seed), suffix)

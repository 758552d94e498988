"""Goes between the text of LLVM IR and a document, which may be bitcode."""

from ...base.text import encode
from ..document import Document
from ..errors import FormatError
from ..formats import llvm
from ..formats.llvm.bitcode import BitcodeDocument, other_form
from ..formats.table import parse_document


def text_of(document: Document) -> str:
    return (other_form(document, ".ll") or document.render()).decode(errors="surrogateescape")


def in_form_of(document: Document, text: bytes) -> Document:
    """Returns a new document with this text, as bitcode if `document` is."""
    if isinstance(document, BitcodeDocument):
        return document.with_text(text)
    return parse_document(text, "input.ll")


def with_text(document: Document, text: str) -> Document:
    """Does as `in_form_of` does, but returns the document itself if it has that text."""
    return document if text == text_of(document) else in_form_of(document, encode(text))


def printed_text(output: bytes | None) -> str | None:
    """Returns the text of the module that a command printed, as text or as bitcode."""
    if not (output and output.strip()):
        return None
    if not output.startswith(llvm.MAGIC):
        return output.decode(errors="surrogateescape")
    try:
        return text_of(parse_document(output, "output.bc"))
    except FormatError:
        return None

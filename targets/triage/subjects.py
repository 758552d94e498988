"""The same module as the reducer and a target each hold it."""

from ...reducer.document import Document
from ...reducer.formats.cfg import CfgDocument
from ..target import Capture, Subject


def subject_of(document: Document) -> Subject:
    if isinstance(document, CfgDocument):
        return document.module
    return Capture(f".{document.format}", document.render())


def document_of(subject: Subject) -> Document:
    if not isinstance(subject, Capture):
        return CfgDocument(subject)
    from ...reducer.formats.table import parse_document

    return parse_document(subject.data)

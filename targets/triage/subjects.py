"""The same module as a file, the reducer and a target each hold it."""

from pathlib import PurePath

from ...compiler.ir.text import render
from ...reducer.document import Document
from ...reducer.formats.cfg import CfgDocument
from ..module_batch import SUFFIX, ModuleBatch, modules_of, parse_batch
from ..target import Capture, Input, Subject


def subject_of(document: Document) -> Subject:
    if isinstance(document, CfgDocument):
        return document.module
    return Capture(f".{document.format}", document.render())


def parse_subject(data: bytes, path: str) -> Input:
    if is_batch_file(path):
        return parse_batch(data, path)
    from ...reducer.formats.table import parse_document

    return subject_of(parse_document(data, path))


def is_batch_file(path: str | PurePath) -> bool:
    return PurePath(path).suffix.lower() == SUFFIX


def file_of(subject: Input) -> tuple[str, bytes]:
    """The suffix and the contents of a file that holds the subject."""
    if isinstance(subject, Capture):
        return subject.suffix, subject.data
    if isinstance(subject, ModuleBatch):
        return SUFFIX, subject.render().encode()
    return ".cfg", render(subject).encode()


def documents_of(subject: Input) -> list[Document]:
    if not isinstance(subject, Capture):
        return [CfgDocument(module) for module in modules_of(subject)]
    from ...reducer.formats.table import parse_document

    return [parse_document(subject.data)]

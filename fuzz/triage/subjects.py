"""The same module as the reducer, a target and a fixture each hold it."""

from pathlib import Path

from ...corpus.fixture import Source
from ...reducer.document import Document
from ...reducer.formats.cfg import CfgDocument
from ...reducer.formats.table import read_document
from ..targets.base import Capture
from ..workers.checking import Subject


def subject_of(document: Document) -> Subject:
    if isinstance(document, CfgDocument):
        return document.module
    return Capture(f".{document.format}", document.render())


def source_of(document: Document) -> Source:
    return Source(f".{document.format}", document.render())


def read_subject(path: Path) -> Subject:
    return subject_of(read_document(path))

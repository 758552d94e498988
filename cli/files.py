"""The user's files as every command reads and writes them, and its notes on standard error."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..base.files import STANDARD_OUTPUT
from ..base.text import printable

if TYPE_CHECKING:
    from ..compiler.ir import Module
    from ..reducer.document import Document


def notify(message: str) -> None:
    """Prints a note on standard error, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(printable(f"cfgcut: {message}"), file=sys.stderr)


def load_module(file: Path) -> "Module":
    """Reads a `.cfg` module, and warns of any setting that cfgcut does not know."""
    from ..compiler.ir.text import load

    module = load(file)
    _warn_of_settings(module, file)
    return module


def load_document(file: Path, data: bytes | None = None, fallback: bool = False) -> "Document":
    """Reads a file in any format. `data` is its content, if the caller has read it."""
    from ..reducer.formats.cfg import CfgDocument
    from ..reducer.formats.table import parse_document, read_document

    if data is None:
        document = read_document(file)
    else:
        document = parse_document(data, str(file), fallback=fallback)
    if isinstance(document, CfgDocument):
        _warn_of_settings(document.module, file)
    return document


def warn_of_extension(module: "Module", suffix: str, output: Path) -> None:
    """Says so if the module, written in the form of this suffix, needs a language extension."""
    from ..targets.forms import FORMS

    if suffix in FORMS and (notice := FORMS[suffix].extension_notice(module)):
        notify(f"warning: {output}: {notice}")


def suffix_of(output: Path) -> str:
    """Returns the suffix that chooses an output's format. Standard output takes `.cfg` text."""
    return ".cfg" if output == STANDARD_OUTPUT else output.suffix


def _warn_of_settings(module: "Module", file: Path) -> None:
    from ..compiler.settings import unknown_setting

    for warning in filter(None, (unknown_setting(key) for key, _ in module.settings)):
        notify(f"warning: {file}: {warning}")

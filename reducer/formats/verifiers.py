"""Each format's own verifier, for the strict mode in which an invalid candidate is fatal."""

import re

from ...base.programs import require
from ..document import Document
from ..errors import FormatError, InvalidCandidate, ReducerError
from .llvm import library
from .table import parse_document

_REMEDY = "the strict mode needs SPIRV-Tools"


def objection(document: Document) -> str | None:
    """Returns the verifier's error for an invalid document, and otherwise None.

    For XIR, DOT and `.cfg`, cfgcut's own reader is the verifier.
    """
    data = document.render()
    if document.format == "lines":
        return None
    try:
        parse_document(data, f"candidate.{document.format}")
    except FormatError as error:
        return str(error)
    if document.format in ("ll", "bc"):
        return library.objection(data)
    if document.format == "spvasm":
        version = re.search(rb"Version: (1\.\d)", data)
        target = f"spv{version[1].decode() if version else 1.3}"
        run = require("spirv-as", _REMEDY).run(["--target-env", target, "-", "-o", "-"], data)
        if not run.ok:
            return run.log.strip()
        data = run.output
    if document.format in ("spv", "spvasm"):
        run = require("spirv-val", _REMEDY).run(["-"], data)
        return None if run.ok else (run.log + run.text).strip()
    return None


def require_valid_input(document: Document) -> None:
    if cause := objection(document):
        raise ReducerError(f"the strict mode needs a valid input: {cause}")


def require_valid(candidate: Document, pass_name: str) -> None:
    if cause := objection(candidate):
        raise InvalidCandidate(pass_name, cause, candidate.render())

"""Converts between the text and the binary of one format, with nothing lost."""

import re

from ...base.errors import UserError
from ...base.programs import require
from ...reducer.document import Document
from ...reducer.formats.llvm import other_form
from ...reducer.formats.spirv.disassembly import disassemble

_OTHER_FORM = {"ll": ".bc", "bc": ".ll", "spv": ".spvasm", "spvasm": ".spv"}


_ASSEMBLER_SECONDS = 600
"""Only keeps a broken `spirv-as` from hanging the command, so it is far more than any
module needs."""


def can_respell(document: Document, suffix: str) -> bool:
    """Returns whether the suffix names the other form, text or binary, of the document's format."""
    return _OTHER_FORM.get(document.format) == suffix


def respell(document: Document, suffix: str) -> bytes:
    """Returns the document in its format's other form."""
    if suffix == ".spvasm":
        return disassemble(document.render()).encode()
    if suffix == ".spv":
        return _assemble(document.render())
    data = other_form(document, suffix)
    assert data is not None, f"{document.format} has no form {suffix}"
    return data


def _assemble(text: bytes) -> bytes:
    """Assembles SPIR-V text for the version that its header names, and keeps its ids."""
    assembler = require("spirv-as", "assembling SPIR-V text needs spirv-tools")
    version = re.search(rb"^; Version: (1\.\d)", text, re.MULTILINE)
    flags = ["--target-env", f"spv{version[1].decode()}"] if version else []
    run = assembler.run(
        [*flags, "--preserve-numeric-ids", "-", "-o", "-"], text, seconds=_ASSEMBLER_SECONDS
    )
    if run.status != 0:
        raise UserError(f"spirv-as refuses the module: {run.log.strip()}")
    return run.output

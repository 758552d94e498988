"""Between the text and the binary of one format, with nothing lost."""

import re

from ...base.errors import UserError
from ...base.programs import require
from ...reducer.document import Document
from ...reducer.formats.llvm import other_form
from ...reducer.formats.spirv.disassembly import disassemble

_OTHER_FORM = {"ll": ".bc", "bc": ".ll", "spv": ".spvasm", "spvasm": ".spv"}


def can_respell(document: Document, suffix: str) -> bool:
    return _OTHER_FORM.get(document.format) == suffix


def respell(document: Document, suffix: str) -> bytes:
    if suffix == ".spvasm":
        return disassemble(document.render()).encode()
    if suffix == ".spv":
        return _assemble(document.render())
    data = other_form(document, suffix)
    assert data is not None, f"{document.format} has no form {suffix}"
    return data


def _assemble(text: bytes) -> bytes:
    assembler = require("spirv-as", "assembling SPIR-V text needs spirv-tools")
    version = re.search(rb"^; Version: (1\.\d)", text, re.MULTILINE)
    flags = ["--target-env", f"spv{version[1].decode()}"] if version else []
    run = assembler.run([*flags, "--preserve-numeric-ids", "-", "-o", "-"], text, seconds=600)
    if run.status != 0:
        raise UserError(f"spirv-as refuses the module: {run.log.strip()}")
    return run.output

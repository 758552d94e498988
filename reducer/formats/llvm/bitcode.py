"""LLVM bitcode: edited as text, and assembled again for each test.

An LLVM cannot read the bitcode of a later one, so the tools of the version that wrote the file are
used where they are found: `$LLVM_DIS` and the `llvm-as` beside it, else `llvm-dis-N` on the PATH.
Otherwise llvmlite does both jobs.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ....base.programs import Program, locate, require
from ...document import Document, Size
from ...edits import Aspect, Edit, Part
from ...errors import FormatError, ReducerError
from ...outline import Outline
from ..ssa.document import SsaDocument
from . import library
from .document import read

_CHAR6 = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"
_HEAD = 128  # bytes; the identification block comes first


@dataclass(frozen=True, eq=False)
class BitcodeDocument:
    text: SsaDocument
    data: bytes
    assembler: Program | None  # llvmlite if None

    format = "bc"

    def render(self) -> bytes:
        return self.data

    def size(self) -> Size:
        return self.text.size()

    def outline(self) -> Outline:
        return self.text.outline()

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        return self.text.parts(aspect)

    def apply(self, edit: Edit) -> Self | None:
        text = self.text.apply(edit)
        if text is None or text.size() >= self.size():
            return None
        data = _convert(self.assembler, "assemble", text.render())
        return None if isinstance(data, str) else type(self)(text, data, self.assembler)

    def with_text(self, text: bytes) -> Self:
        """Another module, as bitcode of the same version."""
        data = _convert(self.assembler, "assemble", text)
        if isinstance(data, str):
            raise ReducerError(f"cannot assemble the module as bitcode: {data}")
        return type(self)(
            read(text.decode(errors="surrogateescape"), "input.bc"), data, self.assembler
        )


def read_bitcode(data: bytes, path: str) -> BitcodeDocument:
    disassembler, assembler = _tools(_producer_version(data))
    text = _convert(disassembler, "disassemble", data)
    if isinstance(text, str):
        cause = f"unreadable bitcode ({text}); if it is whole, set LLVM_DIS to its own llvm-dis"
        raise FormatError(cause, path)
    return BitcodeDocument(read(text.decode(errors="surrogateescape"), path), data, assembler)


def other_form(document: Document, suffix: str) -> bytes | None:
    """Converts text to bitcode or bitcode to text, as `suffix` asks. Otherwise returns None."""
    if isinstance(document, BitcodeDocument) and suffix == ".ll":
        return document.text.render()
    if not (document.format == "ll" and suffix == ".bc"):
        return None
    data = _convert(_tools(None)[1], "assemble", document.render())
    if isinstance(data, str):
        raise ReducerError(f"cannot assemble the module as bitcode: {data}")
    return data


def _convert(tool: Program | None, question: library.Question, data: bytes) -> bytes | str:
    """Returns the converted file, or the tool's error as a string. With no tool, uses llvmlite."""
    if tool is None:
        answer = library.ask(question, data)
        return " ".join(answer.split()) if isinstance(answer, str) else answer
    run = tool.run(["-o", "-"], data, library.SECONDS)
    return run.output if run.ok else run.log.strip().partition("\n")[0] or f"{tool.name} failed"


def _tools(version: str | None) -> tuple[Program | None, Program | None]:
    """Finds `llvm-dis` and `llvm-as` for a version of LLVM, or returns None for both."""
    if chosen := os.environ.get("LLVM_DIS"):
        remedy = "LLVM_DIS names an llvm-dis, with its llvm-as beside it"
        beside = Path(chosen).with_name(Path(chosen).name.replace("llvm-dis", "llvm-as"))
        return require(chosen, remedy), require(str(beside), remedy)
    pair = locate(f"llvm-dis-{version}"), locate(f"llvm-as-{version}")
    return pair if all(pair) else (None, None)


def _producer_version(data: bytes) -> str | None:
    """Returns the major version of the LLVM that wrote some bitcode.

    A string such as "LLVM14.0.6" lies near the start, in characters of 6, 7 or 8 bits that need
    not start at a byte. Trying each width and offset spares a reader of the bitstream.
    """
    for width in (6, 7, 8):
        for offset in range(width):
            codes = _bit_fields(data[:_HEAD], offset, width)
            text = "".join(_CHAR6[code] if width == 6 else chr(code) for code in codes)
            if match := re.search(r"LLVM(\d+)\.", text):
                return match[1]
    return None


def _bit_fields(data: bytes, offset: int, width: int) -> list[int]:
    """Cuts little-endian data into numbers of `width` bits, starting at bit `offset`."""
    bits, mask = int.from_bytes(data, "little"), (1 << width) - 1
    return [(bits >> start) & mask for start in range(offset, 8 * len(data), width)]

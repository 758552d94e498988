"""The LLVM under test: a user's `opt` or `llc`, or the one inside llvmlite. `--tool` chooses."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ....base.errors import MissingTool, UserError
from ....base.programs import Program, locate, newest_name, require
from ....compiler.devices import native
from ....reducer.formats.llvm import library

LLVMLITE = "llvmlite"
OLDEST = 14


@dataclass(frozen=True, slots=True)
class Llvm:
    """One version of `opt` or `llc`, as `stem` says."""

    program: Program | None
    """The tool, or None for llvmlite, which is built with assertions."""
    release: str
    stem: str = "opt"

    @property
    def major(self) -> int:
        return int(self.release.partition(".")[0])

    def version(self) -> str:
        return f"{Path(self.program.name).name if self.program else LLVMLITE} (LLVM {self.release})"

    def dialect_flags(self, source: bytes) -> tuple[str, ...]:
        """Returns the flags that this version needs to read a file. LLVM 14 reads `ptr` only if
        told to."""
        opaque = self.major < 15 and re.search(rb"[ (]ptr[ ,)]", source)
        return ("-opaque-pointers",) if opaque else ()

    def objection(self, source: bytes) -> str | None:
        """Says why this LLVM does not accept the text or bitcode as valid IR."""
        if self.program is None:
            return library.objection(source)
        # llc verifies what it reads, and for the host it can stop before it selects instructions.
        stop = ["-mtriple=x86_64", "-O0", "-stop-after=verify", "-o", os.devnull]
        flags = stop if self.stem == "llc" else ["-passes=verify", "-disable-output"]
        run = self.program.run([*flags, *self.dialect_flags(source)], source, library.SECONDS)
        refused = r"<stdin>.*error:|error:.*<stdin>|cannot be verified|input module is broken"
        return run.messages.strip() if re.search(refused, run.log) else None


def open_llvm(stem: str, choice: str | None) -> Llvm:
    """Finds the `opt` or the `llc` that the user chose, as `stem` says. With no choice, it is the
    newest on the PATH."""
    if choice == LLVMLITE:
        return Llvm(None, ".".join(map(str, native.binding().llvm_version_info)), stem)
    if choice is None:
        return _newest(stem)
    program, other = require(choice, _remedy(choice)), {"opt": "llc", "llc": "opt"}[stem]
    if not re.fullmatch(rf"{other}(-\d+)?", Path(choice).name):
        return _installed(program, stem)
    if sibling := program.beside(other, stem):  # one --tool then serves every LLVM target
        return _installed(sibling, stem)
    raise MissingTool(f"this target needs {stem}, and there is none beside {choice}")


def _installed(program: Program, stem: str) -> Llvm:
    llvm = Llvm(program, program.release(r"LLVM version (\d+[\w.]*)"), stem)
    if not llvm.release[0].isdigit():
        raise UserError(f"`{program.name} --version` names no version of LLVM")
    if llvm.major < OLDEST:
        raise MissingTool(f"{llvm.version()} is older than LLVM {OLDEST}; {_remedy()}")
    return llvm


def _newest(stem: str) -> Llvm:
    found, refusal = [], MissingTool(f"{stem} is not on the PATH; {_remedy()}")
    for program in filter(None, map(locate, dict.fromkeys([stem, newest_name(stem)]))):
        try:
            found.append(_installed(program, stem))
        except MissingTool as error:
            refusal = error
    if not found:
        raise refusal
    return max(found, key=lambda llvm: llvm.major)


def _remedy(program: str = "") -> str:
    versioned = re.fullmatch(r"\w+-(\d+)", program)
    major = versioned[1] if versioned else 22
    return f"install LLVM (on Debian: apt install llvm-{major}), or choose a build with --tool"

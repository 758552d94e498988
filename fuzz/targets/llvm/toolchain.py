"""The LLVM under test: a user's `opt` or `llc`, or the one inside llvmlite.

Each tool can do its job, and can say how to do the same from a shell. The `tool` option chooses.
"""

import os
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ....compiler.emit.llvm import Dialect
from ....compiler.errors import MissingTool, UserError
from ..tools.programs import Program, locate, require
from ..tools.run import Run
from ..tools.shell import Shell

LLVMLITE = "llvmlite"
OLDEST = 14


@dataclass(frozen=True, slots=True)
class Codegen:
    triple: str
    level: int
    cpu: str = ""
    flags: tuple[str, ...] = ()
    """Options of LLVM's libraries, such as `-verify-machineinstrs`."""


class Tool(ABC):
    name: str
    release: str

    @property
    def dialect(self) -> Dialect:
        return Dialect(int(self.release.partition(".")[0]))

    def version(self) -> str:
        return f"{Path(self.name).name} (LLVM {self.release})"

    @abstractmethod
    def objection(self, source: bytes) -> str | None:
        """Why this LLVM does not accept the text or bitcode as valid IR."""


class Optimiser(Tool):
    @abstractmethod
    def optimise(self, source: bytes, passes: str, seconds: float, *flags: str) -> Run:
        """The output is verified text."""

    @abstractmethod
    def shell(self, passes: str, source: str, output: str) -> Shell: ...

    @abstractmethod
    def runner(self, main: str, library: str) -> Shell:
        """Runs two files of IR together, with no optimisation."""


class Backend(Tool):
    @abstractmethod
    def generate(self, jobs: Sequence[tuple[bytes, float]], codegen: Codegen) -> list[Run]:
        """An object file from each source, within that source's seconds."""

    @abstractmethod
    def shell(self, codegen: Codegen, source: str, output: str) -> Shell: ...


def allowance(length: int) -> float:
    """Processor seconds after which compiling this much IR is a hang: some 30 times the usual."""
    size = length / 100_000
    return 1.0 + 4 * size + size**2


class _Installed(Tool):
    def __init__(self, program: Program) -> None:
        self._program, self.name = program, program.name
        self.release = program.release(r"LLVM version (\d+[\w.]*)")
        if not self.release[0].isdigit():
            raise UserError(f"`{program.name} --version` names no version of LLVM")
        if self.dialect.version < OLDEST:
            raise MissingTool(f"{self.version()} is older than LLVM {OLDEST}; {_remedy()}")

    def _dialect_flags(self, source: bytes) -> list[str]:
        opaque = self.dialect.version < 15 and re.search(rb"[ (]ptr[ ,)]", source)
        return ["-opaque-pointers"] if opaque else []


class Opt(_Installed, Optimiser):
    def objection(self, source: bytes) -> str | None:
        run = self.optimise(source, "verify", allowance(len(source)), "-disable-output")
        return None if run.ok else run.log.strip()

    def optimise(self, source: bytes, passes: str, seconds: float, *flags: str) -> Run:
        arguments = ["-S", f"-passes={passes}", *self._dialect_flags(source), *flags]
        return self._program.run(arguments, source, seconds)

    def shell(self, passes: str, source: str, output: str) -> Shell:
        return Shell(self._program.command("-S", f"-passes={passes}", source, "-o", output))

    def runner(self, main: str, library: str) -> Shell:
        lli = self._program.beside("opt", "lli")
        name = lli.name if lli else "lli"
        return Shell(shlex.join([name, "-O0", f"-extra-module={library}", main]))


class Llc(_Installed, Backend):
    def objection(self, source: bytes) -> str | None:
        # llc verifies what it reads, and for the host it can stop before it selects instructions.
        flags = ["-mtriple=x86_64", "-O0", "-stop-after=verify", "-o", os.devnull]
        run = self._program.run(
            [*flags, *self._dialect_flags(source)], source, allowance(len(source))
        )
        refused = re.search(r"<stdin>.*error:|error:.*<stdin>|cannot be verified", run.log)
        return run.log.strip() if refused else None

    def generate(self, jobs: Sequence[tuple[bytes, float]], codegen: Codegen) -> list[Run]:
        flags = [*_llc_flags(codegen), "-o", "-"]
        return [
            self._program.run([*flags, *self._dialect_flags(source)], source, seconds)
            for source, seconds in jobs
        ]

    def shell(self, codegen: Codegen, source: str, output: str) -> Shell:
        return Shell(self._program.command(*_llc_flags(codegen), source, "-o", output))


def _llc_flags(codegen: Codegen) -> list[str]:
    cpu = [f"-mcpu={codegen.cpu}"] if codegen.cpu else []
    return [
        f"-O{codegen.level}",
        f"-mtriple={codegen.triple}",
        *cpu,
        *codegen.flags,
        "-filetype=obj",
    ]


def open_optimiser(choice: str | None) -> Optimiser:
    """With no choice, the newest `opt` on the PATH."""
    if choice == LLVMLITE:
        from .lite import LiteOptimiser

        return LiteOptimiser()
    return Opt(_chosen("opt", choice)) if choice else _newest_opt()


def open_backend(choice: str) -> Backend:
    if choice == LLVMLITE:
        from .lite import LiteBackend

        return LiteBackend()
    return Llc(_chosen("llc", choice))


def _chosen(stem: str, choice: str) -> Program:
    program = require(choice, _remedy(choice))
    other = {"opt": "llc", "llc": "opt"}[stem]
    if re.fullmatch(rf"{other}(-\d+)?", Path(choice).name):
        # One --tool then serves every LLVM target of a campaign.
        sibling = program.beside(other, stem)
        if sibling is None:
            raise MissingTool(f"this target needs {stem}, and there is none beside {choice}")
        return sibling
    return program


def _newest_opt() -> Opt:
    numbers = {
        int(path.name[4:])
        for folder in os.get_exec_path()
        for path in Path(folder).glob("opt-[0-9][0-9]")
    }
    names = ["opt", *[f"opt-{number}" for number in sorted(numbers)[-1:]]]
    found, refusal = [], MissingTool(f"opt is not on the PATH; {_remedy()}")
    for program in filter(None, map(locate, names)):
        try:
            found.append(Opt(program))
        except MissingTool as error:
            refusal = error
    if not found:
        raise refusal
    return max(found, key=lambda opt: opt.dialect.version)


def _remedy(program: str = "") -> str:
    major = match[1] if (match := re.fullmatch(r"\w+-(\d+)", program)) else 22
    return f"install LLVM (on Debian: apt install llvm-{major}), or choose a build with --tool"

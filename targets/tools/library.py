"""A compiler that is a library, as a stage. A standalone script gives it a command line."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from ...base.errors import MissingTool
from ...base.process import Run
from ...base.resident import Resident
from ..chain.stages import Job, Shell, Stage
from ..runners.driver import copy_of

_MOST_CALLS = 200
"""Compilers leak memory, so a child is replaced after so many calls."""


@dataclass(frozen=True, kw_only=True)
class Library(Stage):
    """Calls a script's `build` in a child process, which is replaced after every failure."""

    script: ModuleType
    arguments: tuple[str, ...]
    child: Resident[None] = field(default_factory=lambda: Resident(type(None)), compare=False)

    def opened(self, remedy: str) -> "Library":
        """Loads the library here, so that each child starts with that done."""
        try:
            self.version()
        except (ImportError, OSError, RuntimeError) as error:
            raise MissingTool(f"{str(error).splitlines()[0]}; {remedy}") from None
        return self

    def version(self) -> str:
        return str(self.script.version())

    def seconds(self, length: int) -> float:
        return 4 + super().seconds(10 * length)

    def run(self, job: Job) -> Run:
        if self.child.calls > _MOST_CALLS:
            self.child.close()
        source = f"input{job.suffix}"
        words = self._words(source, f"output{self.output}")
        try:
            given = (self.script.build, words, source, job.data)
            result = self.child.call(job.limit.seconds, _build, *given)
        except RuntimeError as error:
            return Run(1, log=str(error))
        return result if isinstance(result, Run) else Run(0, result)

    def command(self, source: str, output: str) -> Shell:
        file = copy_of(self.script)
        return Shell(shlex.join(["python3", file[0], *self._words(source, output)]), (file,))

    def _words(self, source: str, output: str) -> list[str]:
        return [*self.arguments, source, "-o", output]


def _build(
    _: None, build: Callable[[list[str]], bytes], words: list[str], source: str, data: bytes
) -> bytes:
    Path(source).write_bytes(data)
    return build(words)

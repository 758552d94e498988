"""Several modules that a compiler is given together, and the `.cfgs` file that holds them.

Some failures need state that one module leaves for the next, so no single module shows them.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ..base.text import decode
from ..compiler.errors import InvalidModule
from ..compiler.ir import Module
from ..compiler.ir.text import parse, render

SUFFIX = ".cfgs"

_HEADER = re.compile(r"^[ \t]*cfg[ \t]+\d", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class ModuleBatch:
    modules: tuple[Module, ...]

    def render(self) -> str:
        """The modules' `.cfg` texts, one after another."""
        return "\n".join(map(render, self.modules))


def modules_of(program: Module | ModuleBatch) -> tuple[Module, ...]:
    return program.modules if isinstance(program, ModuleBatch) else (program,)


def with_each_module(
    program: Module | ModuleBatch, change: Callable[[Module], Module]
) -> Module | ModuleBatch:
    if isinstance(program, ModuleBatch):
        return ModuleBatch(tuple(map(change, program.modules)))
    return change(program)


def parse_batch(data: bytes, path: str) -> ModuleBatch:
    """Each `cfg N` line after the first starts another module."""
    text = decode(data, path, InvalidModule)
    starts = [0, *[header.start() for header in _HEADER.finditer(text)][1:]]
    modules = []
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        # Blank lines stand in for the earlier modules, so that a mistake gets the file's line.
        modules.append(parse("\n" * text.count("\n", 0, start) + text[start:end], path))
    return ModuleBatch(tuple(modules))

"""A C++ compiler's coroutines, destructors and exceptions: built at each level, and run."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...base.errors import UserError
from ...base.programs import Program, limited, locate, newest_name, require
from ...compiler.ir import Module, Role
from ..chain.batch import Case
from ..chain.chain import Chain
from ..chain.opinions import Opinion, Suspect
from ..chain.routes import Route
from ..chain.stages import Command, Shell
from ..forms import CxxText
from ..runners.native import SharedLibrary
from ..target import Subject, TargetSpec

_INSTALL = "install clang++ or g++, or choose one with --tool"
_LANGUAGE = ("-std=c++20", "-w")
_TRAPS = ("-fsanitize=undefined", "-fsanitize-undefined-trap-on-error")  # these need no library


@dataclass(frozen=True, kw_only=True)
class _Compiler(Command):
    """A C++ compiler, which gets far more time than the other tools do."""

    def seconds(self, length: int) -> float:
        return 15 * super().seconds(length)


class _LibraryRunner(SharedLibrary):
    """Runs the shared library. Its reproducer is a C++ `main`, so that a bug report needs only the
    compiler."""

    def __init__(self, compiler: str) -> None:
        super().__init__()
        self._compiler = compiler

    def command(self, file: str, case: Case) -> Shell:
        build = shlex.join([self._compiler, "main.cpp", f"./{file}", "-o", "main"])
        main = ("main.cpp", checking_main(case).encode())
        return Shell(f"{build} && {limited('./main', 10)}", (main,))


class CxxCoro(Chain):
    batch_size = 8
    profiles = ("coroutines",)
    seconds_per_case = 60.0
    takes_captures = False
    runner: _LibraryRunner

    def __init__(self, spec: TargetSpec) -> None:
        self._program = program = require(spec.option("tool") or _default_compiler(), _INSTALL)
        levels = spec.option("level") or "0,2"
        if not re.fullmatch(r"[0123sz](,[0123sz])*", levels):
            raise UserError(f"option level lists some of 0, 1, 2, 3, s and z, not {levels!r}")
        self._levels = [_build(program, f"-O{level}") for level in levels.split(",")]
        super().__init__(
            spec, CxxText(bundles=True), self._levels[-1:], _LibraryRunner(program.name)
        )

    def routes(self, subject: Subject) -> list[Route]:
        return [(stage,) for stage in self._levels]

    @cached_property
    def _is_clang(self) -> bool:
        return b"__clang__" in self._program.run(["-dM", "-E", "-xc++", "-"], b"").output

    def control(self, suffix: str) -> Opinion | None:
        """Builds with the other family of compiler. If that fails too, the program is suspect."""
        other = locate("g++" if self._is_clang else newest_name("clang++"))
        if other is None:
            return None
        change = f"Built by {other.name} at -O0, with traps on undefined behaviour"
        return Opinion(change, (_build(other, "-O0", *_TRAPS),), self.runner)

    def suspects(self, module: Module, route: Route) -> Sequence[Suspect]:
        plain = Opinion("At -O0", (_build(self._program, "-O0"),), self.runner)
        other = self.control("")
        family = Suspect("clang" if self._is_clang else "GCC", [other] if other else [])
        return [family] if route == plain.route else [Suspect(route[0].name, [plain]), family]

    def objection(self, subject: Subject, data: bytes) -> str | None:
        run = self._program.run([*_LANGUAGE, "-fsyntax-only", "-xc++", "-"], data)
        crashed = re.search(r"internal compiler error|PLEASE submit", run.log)
        return run.messages if run.status > 0 and not crashed else None


def checking_main(case: Case) -> str:
    """Returns a `main` that calls the kernel for each instance, and checks every output."""
    expected = case.expectation
    lines = ["#include <stdint.h>", "#include <string.h>", ""]
    arguments, checks = ["id"], []
    for k, buffer in enumerate(expected.buffers):
        lines.append(f"uint32_t buffer{k}[] = {_braced(expected.before(buffer))};")
        arguments.append(f"buffer{k} + id * {buffer.length}")
        if buffer.role is Role.OUTPUT:
            lines.append(f"uint32_t expected{k}[] = {_braced(expected.after(buffer))};")
            checks.append(f"memcmp(buffer{k}, expected{k}, sizeof expected{k})")
    pointers = (
        "const uint32_t *" if b.role.is_read_only else "uint32_t *" for b in expected.buffers
    )
    types = ", ".join(["uint32_t", *pointers])
    lines += [
        f'extern "C" void {case.entry}({types});\n\nint main() {{',
        f"    for (uint32_t id = 0; id < {expected.instances}; id++)",
        f"        {case.entry}({', '.join(arguments)});",
        f"    return {' || '.join(checks) or 0};\n}}\n",
    ]
    return "\n".join(lines)


def _build(program: Program, level: str, *flags: str) -> _Compiler:
    arguments = (*_LANGUAGE, level, *flags, "-shared", "-fPIC", "{input}", "-o", "{output}")
    return _Compiler(name=level, guilty=level, output=".so", program=program, arguments=arguments)


def _braced(words: Sequence[int]) -> str:
    return "{" + ", ".join(map(hex, words)) + "}"


def _default_compiler() -> str:
    clang = newest_name("clang++")
    return clang if locate(clang) else "g++"

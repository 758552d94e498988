"""How a module is written for a user's compiler, and how what comes back is run."""

import re
from typing import Protocol

from ....compiler.devices import native
from ....compiler.devices.base import Rejected
from ....compiler.emit.llvm import HOST, Amdgpu, Dialect, Nvptx, Vulkan, Wasm32, emit_llvm
from ....compiler.emit.shader import structured
from ....compiler.emit.wgsl import emit_wgsl
from ....compiler.errors import InvalidModule
from ....compiler.ir import Module
from ....compiler.ir.text import parse
from ....reducer.symptoms import normalise
from ...convert import render_module
from ..expectation import Expectation, expect
from ..llvm.execution import differences, driver
from ..spirv.driver import LAVAPIPE, Driver
from ..spirv.validator import required_validator
from ..tools.programs import locate
from ..tools.run import Run
from ..tools.shell import Shell
from ..verdict import PASSED, Kind, Verdict, failure, invalid
from .description import Description

_PLATFORMS = {
    "host": HOST,
    "vulkan": Vulkan(),
    "amdgpu": Amdgpu(),
    "nvptx": Nvptx(),
    "wasm32": Wasm32(),
}
_FUNCTION = "kernel"


def write_input(module: Module, about: Description) -> bytes:
    if about.input == "wgsl":
        return emit_wgsl(structured(module)).encode()
    if about.input not in ("ll", "bc"):
        return render_module(module, f".{about.input}")
    name = "main" if about.platform == "vulkan" else _FUNCTION
    text = emit_llvm({name: module}, _PLATFORMS[about.platform], Dialect(about.llvm))
    if about.input == "ll":
        return text.encode()
    llvm = native.binding()
    return bytes(llvm.parse_assembly(text, llvm.create_context()).as_bitcode())


class Executor(Protocol):
    def judge(self, output: bytes, expectation: Expectation) -> Verdict: ...

    def shell(self, file: str, expectation: Expectation) -> Shell | None:
        """The same without cfgcut, where that can be done."""


def executor_for(about: Description) -> Executor | None:
    match about.output:
        case "ll" | "bc":
            return _Llvm(about)
        case "spv":
            return _Spirv()
        case "cfg":
            return _Cfg()
    return None


class _Llvm:
    def __init__(self, about: Description) -> None:
        self._about = about

    def judge(self, output: bytes, expectation: Expectation) -> Verdict:
        source = output if self._about.output == "bc" else output.decode(errors="replace")
        try:
            return _compared(differences(source, {_FUNCTION: expectation}).get(_FUNCTION))
        except Rejected as error:
            said = str(error).removeprefix("LLVM IR parsing error\n")
            rule = normalise(said.partition("\n")[0].rpartition("error: ")[2])
            return failure(Kind.INVALID_OUTPUT, f"broken IR: {rule}", said)

    def shell(self, file: str, expectation: Expectation) -> Shell:
        dialect = Dialect(self._about.llvm)
        lli = f"lli-{dialect.version}" if locate(f"lli-{dialect.version}") else "lli"
        main = ("main.ll", driver(_FUNCTION, expectation, dialect))
        return Shell(f"{lli} -O0 -extra-module={file} main.ll", (main,))


class _Spirv:
    def __init__(self) -> None:
        self._validator, self._driver = required_validator(None, "vulkan1.3"), Driver(LAVAPIPE)

    def judge(self, output: bytes, expectation: Expectation) -> Verdict:
        if (verdict := self._validator.judge(output)).failed:
            return verdict
        (result,) = self._driver.differences([(output, expectation)])
        if isinstance(result, Run):
            return invalid(f"the Vulkan driver gives up on the output: {result.log[-200:]}")
        return _compared(result)

    def shell(self, file: str, expectation: Expectation) -> Shell:
        run = self._driver.shell(file, expectation)
        return Shell(f"{self._validator.shell(file).command} && {run.command}", run.scripts)


class _Cfg:
    def judge(self, output: bytes, expectation: Expectation) -> Verdict:
        try:
            module = parse(output.decode(errors="replace"), "output.cfg")
        except InvalidModule as error:
            cause = normalise(re.sub(r"`[^`]*`|'[^']*'", "_", error.cause))
            return failure(Kind.INVALID_OUTPUT, f"invalid module: {cause}", str(error))
        if set(module.buffers) != set(expectation.buffers):
            return failure(Kind.INVALID_OUTPUT, "the output has other buffers than the input")
        found = expect(module, expectation.instances, fuel=1_000 + 100 * expectation.steps)
        wrong = (
            found.detail if isinstance(found, Verdict) else expectation.difference(found.outputs)
        )
        return _compared(wrong)

    def shell(self, file: str, expectation: Expectation) -> None:
        return None


def _compared(difference: str | None) -> Verdict:
    if difference is None:
        return PASSED
    return failure(Kind.WRONG_RESULT, "the compiler changes what the module computes", difference)

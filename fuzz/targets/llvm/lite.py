"""llvmlite as the LLVM under test. It is built with assertions, and runs in a forked child."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ....compiler.devices import native
from ....compiler.errors import UserError
from ..tools.forked import each_in_child, in_child, logged
from ..tools.run import Run
from ..tools.shell import Shell
from .toolchain import LLVMLITE, Backend, Codegen, Optimiser, Tool, allowance

# llvmlite prints no stack dump, so its log of passes has to tell which one was running.
_PASS_LOG = "-debug-pass=Executions"
_LOGGED = re.compile(r"^(?:Pass Arguments:[^[]*|(?:\[\d{4}-|0x[0-9a-f]+ ).*\n?)", re.M)
_OPTNONE = re.compile(r"^(attributes #.*) optnone\b", re.M)

_PRELUDE = """\
import sys

import llvmlite.binding as llvm

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()


def read(path):
    with open(path, "rb") as file:
        data = file.read()
    return llvm.parse_bitcode(data) if path.endswith(".bc") else llvm.parse_assembly(data.decode())


"""
_OPT = """\
machine = llvm.Target.from_default_triple().create_target_machine()
module = read(sys.argv[1])
module.triple, module.data_layout = machine.triple, str(machine.target_data)
builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options({level}))
builder.getModulePassManager().run(module, builder)
module.verify()
with open(sys.argv[2], "w") as file:
    file.write(str(module))
"""
_LLI = """\
import ctypes

module = read(sys.argv[1])
module.link_in(read(sys.argv[2]))
machine = llvm.Target.from_default_triple().create_target_machine(opt=0, jit=True)
engine = llvm.create_mcjit_compiler(module, machine)
engine.finalize_object()
sys.exit(ctypes.CFUNCTYPE(ctypes.c_int)(engine.get_function_address("main"))())
"""
_LLC = """\
for flag in {codegen.flags!r}:
    llvm.set_option("llc", flag)
machine = llvm.Target.from_triple({codegen.triple!r}).create_target_machine(
    cpu={codegen.cpu!r}, opt={codegen.level}, codemodel="default"
)
module = read(sys.argv[1])
module.triple, module.data_layout = machine.triple, str(machine.target_data)
with open(sys.argv[2], "wb") as file:
    file.write(machine.emit_object(module))
"""


class _Lite(Tool):
    name = LLVMLITE

    def __init__(self) -> None:
        self._llvm = native.binding()
        self.release = ".".join(map(str, self._llvm.llvm_version_info))

    def objection(self, source: bytes) -> str | None:
        def verify() -> str | None:
            try:
                self._read(source).verify()
            except (RuntimeError, UnicodeDecodeError) as error:
                return str(error).strip()
            return None

        answer = in_child(verify, allowance(len(source)))
        return answer.log.strip() or "LLVM cannot read it" if isinstance(answer, Run) else answer

    def _read(self, source: bytes, machine: Any = None) -> Any:
        if source.startswith((b"BC\xc0\xde", b"\xde\xc0\x17\x0b")):
            module = self._llvm.parse_bitcode(source, self._llvm.create_context())
        else:
            module = self._llvm.parse_assembly(source.decode(), self._llvm.create_context())
        if machine is not None:
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
        return module


class LiteOptimiser(_Lite, Optimiser):
    """Has only the standard pipelines, `default<O0>` to `default<O3>`."""

    def optimise(self, source: bytes, passes: str, seconds: float, *flags: str) -> Run:
        llvm, level = self._llvm, _level(passes)

        def optimise() -> Run:
            for flag in flags:
                llvm.set_option("opt", flag)
            machine = llvm.Target.from_default_triple().create_target_machine()
            try:
                module = self._read(source, machine)
                module.verify()
            except (RuntimeError, UnicodeDecodeError) as error:
                return Run(1, log=str(error))
            builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(level))
            builder.getModulePassManager().run(module, builder)
            try:
                module.verify()
            except RuntimeError as error:
                return Run(1, log=f"{error}\nBroken module found")
            return Run(0, str(module).encode(), logged())

        return in_child(optimise, seconds)

    def shell(self, passes: str, source: str, output: str) -> Shell:
        return _script("opt.py", _OPT.format(level=_level(passes)), source, output)

    def runner(self, main: str, library: str) -> Shell:
        return _script("lli.py", _LLI, main, library)


class LiteBackend(_Lite, Backend):
    def generate(self, jobs: Sequence[tuple[bytes, float]], codegen: Codegen) -> list[Run]:
        # Options are global to a process, so they are set in each child and never here. One child
        # for each job would cost more than the compiling; the rare failure that comes of static
        # state from an earlier job does not survive the rerun that confirms every finding.
        unset = [_PASS_LOG, *codegen.flags]
        target = self._llvm.Target.from_triple(codegen.triple)

        def generate(job: tuple[bytes, float]) -> Run:
            while unset:
                self._llvm.set_option("llc", unset.pop())
            machine = target.create_target_machine(
                cpu=codegen.cpu, opt=codegen.level, codemodel="default"
            )
            return Run(0, machine.emit_object(self._read(job[0], machine)), logged())

        runs = each_in_child(generate, jobs, lambda job: job[1])
        return [replace(run, log=_without_pass_log(run.log)) for run in runs]

    def shell(self, codegen: Codegen, source: str, output: str) -> Shell:
        return _script("llc.py", _LLC.format(codegen=codegen), source, output)


class LitePromoter(_Lite):
    def promote(self, source: bytes) -> Run:
        """The text after SROA, which also runs on the functions that are marked `optnone`."""
        llvm = self._llvm

        def promote() -> Run:
            try:
                text = str(self._read(source))
                module = self._read(_OPTNONE.sub(r"\1", text).encode())
                module.verify()
            except (RuntimeError, UnicodeDecodeError) as error:
                return Run(1, log=str(error))
            machine = llvm.Target.from_default_triple().create_target_machine()
            passes = llvm.create_new_module_pass_manager()
            passes.add_sroa_pass()
            passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
            return Run(0, str(module).encode())

        return in_child(promote, allowance(len(source)))


def _without_pass_log(log: str) -> str:
    """Keeps the last pass alone."""
    running = re.findall(r"Executing Pass '.*", log)
    return "\n".join([_LOGGED.sub("", log).rstrip(), *running[-1:]]).lstrip()


def _level(passes: str) -> int:
    match = re.fullmatch(r"default<O([0-3])>", passes)
    if match is None:
        raise UserError(f"llvmlite cannot run the passes {passes}; choose an opt with --tool")
    return int(match[1])


def _script(name: str, body: str, *arguments: str) -> Shell:
    return Shell(shlex.join(["python3", name, *arguments]), ((name, (_PRELUDE + body).encode()),))

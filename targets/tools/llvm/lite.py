"""Runs llvmlite in the place of `opt`, `llc` and `lli`, in a forked child.

Each tool is a short script, which is both what runs here and what a reproducer holds.
"""

import re
import shlex
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from types import CodeType
from typing import Any

from ....base.forked import each_in_child, logged
from ....base.process import Run
from ....compiler.devices import native
from ....reducer.formats.llvm.library import parse
from ...chain.stages import Job, Shell

# llvmlite prints no stack dump, so its log of passes has to tell which one was running.
_PASS_LOG = "-debug-pass=Executions"
_LOGGED = re.compile(r"^(?:Pass Arguments:[^[]*|(?:\[\d{4}-|0x[0-9a-f]+ ).*\n?)", re.M)

_SCRIPT = """\
import sys

import llvmlite.binding as llvm

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
for flag in {flags!r}:
    llvm.set_option("llvm", flag)


def read(path):
    with open(path, "rb") as file:
        data = file.read()
    return llvm.parse_bitcode(data) if path.endswith(".bc") else llvm.parse_assembly(data.decode())


module = read(sys.argv[1])
{body}"""
_WRITE = """\
with open(sys.argv[2], "wb") as file:
    file.write(output)
"""
OPT = """\
machine = llvm.Target.from_default_triple().create_target_machine()
module.triple, module.data_layout = machine.triple, str(machine.target_data)
builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options({level}))
builder.getModulePassManager().run(module, builder)
module.verify()
output = str(module).encode()
"""
LLC = """\
target = llvm.Target.from_triple({triple!r})
machine = target.create_target_machine(cpu={cpu!r}, opt={level}, codemodel="default")
module.triple, module.data_layout = machine.triple, str(machine.target_data)
output = machine.emit_object(module)
"""
_LLI = """\
import ctypes

module.link_in(read(sys.argv[2]))
machine = llvm.Target.from_default_triple().create_target_machine(opt=0, jit=True)
engine = llvm.create_mcjit_compiler(module, machine)
engine.finalize_object()
sys.exit(ctypes.CFUNCTYPE(ctypes.c_int)(engine.get_function_address("main"))())
"""


def run_all(body: str, flags: Sequence[str], jobs: Sequence[Job]) -> list[Run]:
    """Runs one of the scripts on each job, with these options of LLVM's.

    Options are global to a process, so they are set in each child and never here.

    One child for each job would cost more than the compiling. A failure that comes of static state
    from an earlier job does not survive the rerun that confirms every finding.
    """
    llvm, unset = native.binding(), list(flags)
    if "emit_object" in body:
        unset.append(_PASS_LOG)
    code = _compiled(body)

    def run(job: Job) -> Run:
        while unset:
            llvm.set_option("llvm", unset.pop())
        try:
            names: dict[str, Any] = {"llvm": llvm, "module": parse(job.data)}
        except RuntimeError as error:
            return Run(1, log=str(error))
        start = time.process_time()
        try:
            exec(code, names)
        except RuntimeError as error:
            return Run(1, log=f"{logged()}{error}\nBroken module found")
        return Run(0, names["output"], logged(), seconds=time.process_time() - start)

    runs = each_in_child(run, jobs, lambda job: job.limit.seconds)
    return [replace(run, log=_without_pass_log(run.log)) for run in runs]


@cache
def _compiled(body: str) -> CodeType:
    """Compiles a script before the fork, since a child pays a page fault for all that it is the
    first to touch."""
    return compile(body, "<llvmlite>", "exec")


def script(name: str, body: str, flags: Sequence[str], *files: str) -> Shell:
    """Returns a reproducer's command that runs one of the scripts on some files."""
    text = _SCRIPT.format(flags=tuple(flags), body=body if body is _LLI else body + _WRITE)
    return Shell(shlex.join(["python3", name, *files]), ((name, text.encode()),))


def lli(main: str, library: str) -> Shell:
    return script("lli.py", _LLI, (), main, library)


def _without_pass_log(log: str) -> str:
    """Takes the log of passes out of a run's messages, but for the last pass."""
    running = re.findall(r"Executing Pass '.*", log)
    return "\n".join([_LOGGED.sub("", log).rstrip(), *running[-1:]]).lstrip()

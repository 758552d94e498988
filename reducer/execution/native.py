"""Replays a witness on the host's processor, through llvmlite's JIT, in a forked child.

The module is compiled with no optimisation and linked with the witness's driver. This is a second
opinion that shares nothing with the interpreter but the inputs.
"""

import ctypes
import os
import re
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from ...base.forked import in_child
from ...base.process import Run
from ...base.text import encode
from ..formats.llvm import library as llvm_library
from ..meaning.runs import Witness
from . import library
from .driver import Inexpressible, driver
from .machine import Machine
from .module import triple_of

_MAIN, _EXIT, _START = "cfgcut.main", "cfgcut.exit", "cfgcut.start"
_HELPERS = f"""
define ptr @cfgcut.same(ptr %address) {{
  ret ptr %address
}}
declare void @cfgcut.started()
define void @{_START}() {{
  call void @cfgcut.started()
  ret void
}}
"""
"""Where a symbol is missing, the JIT links no call at all. The call to `cfgcut.started` then
crashes before its mark is printed, which tells a module that cannot be linked from a wrong one."""
_STARTED = "\0started\0"
# The statuses with which the child passes on the driver's 0 and 1. Nothing else exits with these.
_AS_EXPECTED, _NOT_AS_EXPECTED = 100, 101
_COMPILING_SECONDS = 120.0
"""The child's time limit until the run starts. It is only there to end a JIT that is stuck."""
_FEATURES = re.compile(r'"(?:target-cpu|target-features|tune-cpu)"\s*=\s*"[^"]*"')
_THREAD_LOCAL = re.compile(r"(?<= )thread_local(?:\(\w+\))?(?= )")
_SAME_PROCESSOR = {"arm64": "aarch64", "amd64": "x86_64"}


class CannotRun(Exception):
    """The message says why the host cannot replay a witness."""


@dataclass(frozen=True, slots=True)
class Replay:
    is_as_expected: bool  # the driver found all to be as in the interpreter's run of the source
    is_refuted: bool  # the driver found something that is not
    printed: str


def replay(witness: Witness[Machine], run: Machine, seconds: float) -> Replay:
    """Runs the module of `run`, which is either side of the witness, for so much processor time."""
    host = _host_triple()
    for side in (witness.before, witness.after):
        triple = triple_of(side.module.program)
        if triple and _processor(triple) != _processor(host):
            raise CannotRun(f"the module is for {triple}")
    try:
        harness = driver(witness, f"@{_MAIN}", f"@{_EXIT}") + _HELPERS
    except Inexpressible as error:
        raise CannotRun(f"the driver cannot replay {error}") from None
    ended = in_child(lambda: _run(run, harness, seconds), _COMPILING_SECONDS)
    if not isinstance(ended, Run) or _STARTED not in ended.log:
        said = ended.log if isinstance(ended, Run) else ended
        raise CannotRun(said.strip().partition("\n")[0] or "the host cannot compile and link it")
    traps = ended.status in (-signal.SIGILL, -signal.SIGTRAP)
    should_trap = witness.before.cause == "calls @llvm.trap"
    return Replay(
        is_as_expected=ended.status == _AS_EXPECTED or (traps and should_trap),
        is_refuted=ended.status == _NOT_AS_EXPECTED or (traps and not should_trap),
        printed=ended.log.partition(_STARTED)[2],
    )


@cache
def _host_triple() -> str:
    """Returns the host's triple.

    It asks only once, before the search has threads: a child that was forked while another thread
    was inside llvmlite would wait for its lock for ever.
    """
    import llvmlite.binding as llvm

    return str(llvm.get_process_triple())


@cache
def host_layout() -> str:
    """Returns the host's data layout. It asks only once, for the same reason."""
    return str(_target_machine(_host_triple()).target_data)


def object_file(text: str) -> bytes:
    """Compiles a module for the host, with no optimisation. Raises `CannotRun` if that fails."""
    triple = _host_triple()

    def emit(module: Any) -> bytes:
        machine = _target_machine(triple)
        module.triple, module.data_layout = triple, str(machine.target_data)
        return bytes(machine.emit_object(module))

    return _compiled(_FEATURES.sub('"cfgcut"', text), triple, emit)


def assembly(text: str, triple: str, processor: str, features: str) -> bytes:
    """Compiles a module for a device, with no optimisation. Raises `CannotRun` if that fails."""
    import llvmlite.binding as llvm

    def emit(module: Any) -> bytes:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        machine = llvm.Target.from_triple(triple).create_target_machine(processor, features, opt=0)
        module.triple, module.data_layout = triple, str(machine.target_data)
        return encode(machine.emit_assembly(module))

    return _compiled(text, triple, emit)


def _compiled(text: str, triple: str, emit: Callable[[Any], bytes]) -> bytes:
    """Parses a module and makes code of it, in a child."""

    def compile_() -> bytes | str:
        try:
            module = llvm_library.parse(encode(text))
        except RuntimeError as error:
            return f"llvmlite cannot read it: {' '.join(str(error).split())}"
        if module.triple and _processor(module.triple) not in (_processor(triple), "unknown"):
            return f"the module is for {module.triple}"
        return emit(module)

    found = in_child(compile_, _COMPILING_SECONDS)
    if isinstance(found, bytes):
        return found
    said = found.log if isinstance(found, Run) else found
    raise CannotRun(said.strip().partition("\n")[0] or "llvmlite cannot compile it")


def _target_machine(triple: str) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()  # for inline assembly
    target = llvm.Target.from_triple(triple)
    features = llvm.get_host_cpu_features().flatten()  # which a target intrinsic may need
    return target.create_target_machine(features=features, opt=0, reloc="pic", codemodel="small")


def _processor(triple: str) -> str:
    name = triple.partition("-")[0]
    return _SAME_PROCESSOR.get(name, name)


def _run(run: Machine, harness: str, seconds: float) -> str:
    """Compiles and runs the module in the child, which exits with the driver's verdict. It returns
    only to say why the module cannot be run."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(_host_triple()).create_target_machine(opt=0, jit=True)
    if not run.module.types.fits(str(machine.target_data)):
        return "the host lays its types out in another way"
    try:
        llvm_library.parse(encode(run.module.text()))
        text = _for_the_host(run.module.text())
        modules = [
            llvm.parse_assembly(encode(each).decode(errors="replace")) for each in (text, harness)
        ]
    except RuntimeError as error:
        return f"llvmlite cannot read it: {' '.join(str(error).split())}"
    for module in modules:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
    callbacks = _bind_symbols(llvm)
    engine = llvm.create_mcjit_compiler(modules[0], machine)
    engine.add_module(modules[1])
    engine.finalize_object()
    ctypes.CFUNCTYPE(None)(engine.get_function_address(_START))()
    signal.setitimer(signal.ITIMER_PROF, seconds)
    engine.run_static_constructors()
    callbacks[_EXIT](ctypes.CFUNCTYPE(ctypes.c_int)(engine.get_function_address(_MAIN))())
    raise AssertionError("the exit has returned")


def _for_the_host(text: str) -> str:
    """Takes out the processor's features, which the host may lack, and thread-local storage,
    which the JIT lacks. Neither changes what one thread computes."""
    text = _FEATURES.sub('"cfgcut"', text)  # a group of attributes may not become empty
    return _THREAD_LOCAL.sub("", text).replace("@llvm.threadlocal.address.p0(", "@cfgcut.same(")


def _bind_symbols(llvm: Any) -> dict[str, Any]:
    """Gives the JIT the functions that the process lacks. The caller must keep the result alive."""
    libc = ctypes.CDLL(None)

    def leave(status: int) -> None:
        libc.fflush(None)
        os._exit(_NOT_AS_EXPECTED if status else _AS_EXPECTED)

    def start() -> None:
        os.write(1, _STARTED.encode())

    functions = {
        _EXIT: ctypes.CFUNCTYPE(None, ctypes.c_int)(leave),
        "cfgcut.started": ctypes.CFUNCTYPE(None)(start),
        **dict.fromkeys(library.ALLOCATING, libc.malloc),
        **dict.fromkeys(library.FREEING, libc.free),
    }
    for name, function in functions.items():
        llvm.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
    with suppress(RuntimeError):  # on Linux, wide divisions and halves are done by this library
        llvm.load_library_permanently("libgcc_s.so.1")
    return functions

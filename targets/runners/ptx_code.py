"""PTX as the compiled form of a kernel in LLVM IR, run on an NVIDIA GPU.

The interpreter runs one block of a grid, or one thread of it. So a guard is put at the kernel's
start, at which every other thread exits. The driver's optimiser has bugs of its own, and is off.
"""

import re
import struct
import threading
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, Self

from ...base.errors import MissingTool
from ...base.process import Run
from ...base.resident import Resident
from ...compiler.devices.drivers import cuda
from ...compiler.devices.drivers.adapters import first_adapter
from ...reducer.execution import gpu, native
from ...reducer.execution.checks import pointee
from ...reducer.execution.machine import Machine
from ...reducer.execution.machine_code import HasModule, MachineCode
from ...reducer.execution.mirror import Mirror
from ...reducer.execution.module import LoadedModule, layout_of
from ...reducer.execution.values import WORKGROUP_SPACE, Region
from ...reducer.execution.witness import judged
from ...reducer.formats.llvm.syntax import unmask
from ...reducer.meaning.interface import BadOutput
from ...reducer.meaning.runs import Compared, Doubt, End
from .nvidia import Nvidia

_TRIPLE = "nvptx64-nvidia-cuda"
_LAYOUT = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
_CHOICE = "cfgcut_choice"
"""A variable of the PTX that holds the block to run, and its one thread or else -1."""
_GUARD = f"""
{{
.reg .u32 %cfgcut_own, %cfgcut_chosen;
.reg .pred %cfgcut_other, %cfgcut_alone;
ld.global.u32 %cfgcut_chosen, [{_CHOICE}];
mov.u32 %cfgcut_own, %ctaid.x;
setp.ne.u32 %cfgcut_other, %cfgcut_own, %cfgcut_chosen;
@%cfgcut_other exit;
ld.global.u32 %cfgcut_chosen, [{_CHOICE}+4];
setp.ne.s32 %cfgcut_alone, %cfgcut_chosen, -1;
mov.u32 %cfgcut_own, %tid.x;
setp.ne.and.u32 %cfgcut_other, %cfgcut_own, %cfgcut_chosen, %cfgcut_alone;
@%cfgcut_other exit;
}}
"""
_HEADER = re.compile(r"^[ \t]*\.address_size[ \t]+64\b.*\n", re.MULTILINE)
_WRITABLE_VARIABLE = re.compile(r"\.global\s+\.align")
_PAGE = 4096
_CALL_SECONDS, _KERNEL_SECONDS = 60.0, 2.0
"""The limit of a driver call only ends one that is stuck. One block of a kernel, whose run the
interpreter has finished, needs microseconds."""
_STEPS_A_RUN, _STEPS_A_HANG = 3_000, 4_000_000
"""What a launch and a wait cost, as steps of the interpreter."""


class _Session:
    """The driver, in a child process, with the module that was loaded last and its buffers."""

    def __init__(self) -> None:
        self._driver = cuda.Driver(first_adapter)
        self._code, self._module = "", None
        self._buffers: list[int] = []

    def load(self, code: str) -> None:
        """Starts a run. A module is loaded again if an earlier run may have changed it."""
        while self._buffers:
            self._driver.free(self._buffers.pop())
        if code != self._code or _WRITABLE_VARIABLE.search(code):
            if self._module is not None:
                self._driver.unload(self._module)
            self._code, self._module = "", None
            self._code, self._module = code, self._driver.load_module(code.encode(), level=0)

    def variable(self, name: str) -> int:
        return self._driver.variable(self._module, name)

    def allocate(self, size: int) -> int:
        # The spare pages align the buffer, and keep its end from being another's start.
        self._buffers.append(self._driver.allocate((size + 2 * _PAGE) // 4))
        return self._buffers[-1] + -self._buffers[-1] % _PAGE

    def read(self, address: int, size: int) -> bytes:
        return self._driver.read_bytes(address, size)

    def write(self, address: int, data: bytes) -> None:
        self._driver.write_bytes(address, data)

    def launch(self, entry: str, shape: Sequence[int], arguments: Sequence[bytes]) -> None:
        function, _ = self._driver.kernel(self._module, entry)
        self._driver.launch_with(function, (gpu.BLOCKS, 1, 1, *shape), arguments)


class _Stopped(Exception):
    """The driver has refused a call, has died, or has not answered in time."""

    def __init__(self, cause: str, timed_out: bool = False) -> None:
        super().__init__(cause)
        self.timed_out = timed_out


class _Gpu:
    """Makes calls in the child. All the threads of a reduction share it, one run at a time."""

    def __init__(self) -> None:
        self.lock, self._child = threading.Lock(), Resident(_Session)

    def start(self) -> None:
        try:
            self.call(id)
        except (ImportError, OSError, _Stopped) as error:
            raise MissingTool(f"cannot run PTX ({error}); {Nvidia.remedy}") from None

    def call(
        self, method: Callable[..., Any], *given: object, seconds: float = _CALL_SECONDS
    ) -> Any:
        try:
            result = self._child.call(seconds, method, *given)
        except RuntimeError as error:  # the child is gone, and with it a context that is damaged
            raise _Stopped(" ".join(str(error).split())) from None
        if isinstance(result, Run):
            raise _Stopped(result.messages.strip() or "the driver died", result.timed_out)
        return result

    def allocate(self, size: int) -> int:
        return int(self.call(_Session.allocate, size))

    def read(self, address: int, size: int) -> bytes:
        return bytes(self.call(_Session.read, address, size))

    def write(self, address: int, data: bytes) -> None:
        self.call(_Session.write, address, data)


_GPU = _Gpu()


def guarded(code: str, entry: str) -> str:
    """Returns PTX in whose kernel only the chosen threads run, or raises `BadOutput`."""
    head = re.search(rf"\.entry\s+{re.escape(entry)}\s*\([^)]*\)[^{{;]*\{{", code)
    if head is None:
        raise BadOutput(f"prints PTX that has no kernel {entry}; only a kernel can be launched")
    header = _HEADER.search(code, 0, head.start())
    if header is None:
        raise BadOutput("prints PTX whose addresses do not have 64 bits")
    parts = code[: header.end()], code[header.end() : head.end()], code[head.end() :]
    return f"{parts[0]}.visible .global .u32 {_CHOICE}[2];\n{parts[1]}{_GUARD}{parts[2]}"


class PtxCode(MachineCode):
    """Raises `BadOutput` if the driver refuses the code, and `MissingTool` if there is no GPU."""

    def __init__(self, module: LoadedModule, entry: str, code: bytes) -> None:
        self._module, self._entry, self.layout = module, entry, module.layout
        self._name = unmask(entry)[1:]
        self._code = guarded(code.decode(errors="replace"), self._name)
        with _GPU.lock:
            _GPU.start()
            try:
                _GPU.call(_Session.load, self._code)
            except _Stopped as error:
                raise BadOutput(f"prints PTX that the driver refuses: {error}") from None

    @classmethod
    def of(cls, source: HasModule, code: bytes) -> Self:
        layout = layout_of(source.program) or _LAYOUT
        return cls(LoadedModule(source.program, layout), source.symbol, code)

    def of_renamed(self, output: bytes, symbols: Mapping[str, str]) -> "PtxCode":
        return PtxCode(self._module, self._entry, output)

    def reference(self, source: LoadedModule) -> "PtxCode":
        return self.of_renamed(reference_ptx(source.text(), self._code), {})

    def compare(self, before: Machine, is_hasty: bool = False) -> Compared[Machine]:
        after = copy(before)
        after.steps = _STEPS_A_RUN
        if lacking := _beyond_a_gpu(before):
            return Doubt(after, f"cfgcut cannot run {lacking} on a GPU")
        with _GPU.lock:
            try:
                self._run(before, after)
            except _Stopped as error:
                return Doubt(after, f"the kernel cannot be run: {error}")
        return judged(before, after, self._entry)

    def _run(self, before: Machine, after: Machine) -> None:
        _GPU.call(_Session.load, self._code)
        addresses = {r: _GPU.call(_Session.variable, r.name[1:]) for r in _variables(before.module)}
        mirror = Mirror(before, _GPU, addresses)
        arguments = []
        module, launch, read = before.module, before.inputs.launch, before.inputs.read
        for code, value in zip(
            module.signature(self._entry).parameters, before.arguments, strict=True
        ):
            data = mirror.to_bytes(value, module.types.first(code))
            if re.search(r"\bbyval\b", code) and (copied := pointee(code, module)):
                data = _GPU.read(int.from_bytes(data, "little"), copied.stride)
            arguments.append(data)
        block, thread = (read.get(name, (None, 0))[1] for name in ("block id", "thread id"))
        choice = struct.pack("<ii", block, -1 if launch else thread)
        _GPU.write(_GPU.call(_Session.variable, _CHOICE), choice)
        shape = launch.shape if launch else self._shape_for_one_thread()
        try:
            _GPU.call(_Session.launch, self._name, shape, arguments, seconds=_KERNEL_SECONDS)
        except _Stopped as error:
            if error.timed_out:
                after.end, after.cause, after.steps = End.RUNNING, "does not end", _STEPS_A_HANG
            elif str(error).startswith("cuCtxSynchronize"):  # so the launch itself was in order
                after.end, after.cause = End.UNDEFINED, f"faults: {error}"
            else:
                raise
        else:
            after.memory = mirror.final_memory()

    def _shape_for_one_thread(self) -> Sequence[int]:
        """Returns the block that the interpreter assumed, unless the kernel's head bounds it."""
        head = self._code.partition(_GUARD)[0].rpartition(".entry")[2]
        if bound := re.search(r"\.(?:req|max)ntid\s+([\d, ]+)", head):
            return [*map(int, bound[1].split(",")), 1, 1][:3]
        return gpu.ALONE.shape


def _variables(module: LoadedModule) -> list[Region]:
    """Returns the variables in device memory that the host can name."""
    return [each for each in module.visible_variables() if each.space != WORKGROUP_SPACE]


def _beyond_a_gpu(run: Machine) -> str | None:
    """Names what a run has met that a kernel alone cannot repeat."""
    if run.calls or run.inputs.answers or run.printed or run.heap or run.end is End.EXITED:
        return "a call to a declared function"
    if run.open_branch:
        return f"a branch on an open value (in {run.open_branch})"
    inputs = [place.region for place, _, _ in run.inputs.contents]
    inputs += [pointer.region for pointer in run.inputs.placement.pointers.values()]
    if any(region and region.space == WORKGROUP_SPACE for region in inputs):
        return "shared memory whose size the launch gives"
    return None


def reference_ptx(text: str, like: str) -> bytes:
    """Compiles a module with no optimisation, for the processor and version of some other PTX."""
    target = re.search(r"^\s*\.target\s+(sm_\w+)", like, re.MULTILINE)
    version = re.search(r"^\s*\.version\s+(\d+)\.(\d)", like, re.MULTILINE)
    if not (target and version):
        raise native.CannotRun("the PTX names no target or no version")
    return native.assembly(text, _TRIPLE, target[1], f"+ptx{version[1]}{version[2]}")

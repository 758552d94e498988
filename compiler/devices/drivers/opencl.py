"""Builds and runs the one kernel of an OpenCL C program, with pyopencl alone."""

import warnings
from array import array
from collections.abc import Callable, Sequence
from typing import Any

_GROUP_SIZE = 16
"""The size of a work-group, for a kernel that requires none of its own."""


class Driver:
    """Runs kernels on one OpenCL device. `flags` are given to the platform's compiler."""

    def __init__(self, choose: Callable[[Sequence[str]], int], flags: str = "") -> None:
        import pyopencl as cl

        warnings.simplefilter("ignore", cl.CompilerWarning)
        self._cl, self._flags = cl, flags
        try:
            devices = [each for platform in cl.get_platforms() for each in platform.get_devices()]
        except cl.Error as error:
            raise RuntimeError(f"there is no OpenCL platform ({error})") from None
        versions = [f"{d.name.strip()}, {d.platform.name} {d.driver_version}" for d in devices]
        chosen = choose(versions)
        device = devices[chosen]
        self.name, self.version = device.name.strip(), versions[chosen]
        self._context = cl.Context([device])
        self._queue = cl.CommandQueue(self._context)

    def load(self, code: bytes, count: int) -> Any:
        try:
            program = self._cl.Program(self._context, code.decode())
            return program.build(self._flags, cache_dir=False).all_kernels()[0]
        except self._cl.Error as error:
            raise RuntimeError(str(error)) from None

    def dispatch(self, kernel: Any, buffers: Sequence[Sequence[int]]) -> list["array[int]"]:
        cl, host = self._cl, [array("I", words) for words in buffers]
        required = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
        size = kernel.get_work_group_info(required, self._queue.device)[0] or _GROUP_SIZE
        threads = max(1, (host[0][0] + size - 1) // size) * size
        try:
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
            made = [cl.Buffer(self._context, flags, hostbuf=words) for words in host]
            kernel.set_args(*made)
            cl.enqueue_nd_range_kernel(self._queue, kernel, (threads,), (size,))
            for words, buffer in zip(host, made, strict=True):
                cl.enqueue_copy(self._queue, words, buffer)
        except cl.Error as error:
            raise RuntimeError(str(error)) from None
        return host

"""Runs a cubin or PTX on an NVIDIA GPU, with cuda-bindings alone."""

import ctypes
from array import array
from collections.abc import Sequence
from typing import Any

_THREADS_PER_BLOCK = 128
"""Unless the kernel's `__launch_bounds__` are lower."""


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise RuntimeError(result[0].name)
    return result[-1]


class Driver:
    """`adapter` is a position, or part of a name. `entry` is the kernel's name."""

    def __init__(self, adapter: str, entry: str) -> None:
        from cuda.bindings import driver

        self._cuda, self._entry, self._module = driver, entry.encode(), None
        _checked(driver.cuInit(0))
        for k in range(_checked(driver.cuDeviceGetCount())):
            card = _checked(driver.cuDeviceGet(k))
            self.name = _checked(driver.cuDeviceGetName(256, card)).partition(b"\0")[0].decode()
            if adapter == str(k) or (len(adapter) != 1 and adapter.lower() in self.name.lower()):
                break
        else:
            raise RuntimeError(f"no NVIDIA GPU matches {adapter!r}")
        keys = (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{n}" for n in ("MAJOR", "MINOR"))
        attributes = (getattr(driver.CUdevice_attribute, key) for key in keys)
        major, minor = (_checked(driver.cuDeviceGetAttribute(each, card)) for each in attributes)
        self.architecture = f"sm_{major}{minor}"
        warp = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE
        # Older cards have no reductions.
        self.subgroup_size = _checked(driver.cuDeviceGetAttribute(warp, card)) * (major >= 8)
        major, minor = divmod(_checked(driver.cuDriverGetVersion()) // 10, 100)
        self.version = f"{self.name} ({self.architecture}), CUDA driver {major}.{minor}"
        _checked(driver.cuCtxSetCurrent(_checked(driver.cuDevicePrimaryCtxRetain(card))))

    def load(self, code: bytes, count: int) -> Any:
        if self._module is not None:
            self._cuda.cuModuleUnload(self._module)
        self._module = _checked(self._cuda.cuModuleLoadData(code + b"\0"))
        return _checked(self._cuda.cuModuleGetFunction(self._module, self._entry))

    def dispatch(self, kernel: Any, buffers: Sequence[Sequence[int]]) -> list["array[int]"]:
        cuda, host = self._cuda, [array("I", words) for words in buffers]
        addresses = tuple(int(_checked(cuda.cuMemAlloc(4 * len(words)))) for words in host)
        for address, words in zip(addresses, host, strict=True):
            _checked(cuda.cuMemcpyHtoD(address, words.buffer_info()[0], 4 * len(words)))
        bound = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
        size = min(_THREADS_PER_BLOCK, _checked(cuda.cuFuncGetAttribute(bound, kernel)))
        shape = (max(1, -(-host[0][0] // size)), 1, 1, size, 1, 1)
        arguments = (addresses, (ctypes.c_void_p,) * len(addresses))
        _checked(cuda.cuLaunchKernel(kernel, *shape, 0, 0, arguments, 0))
        for address, words in zip(addresses, host, strict=True):
            _checked(cuda.cuMemcpyDtoH(words.buffer_info()[0], address, 4 * len(words)))
            _checked(cuda.cuMemFree(address))
        return host

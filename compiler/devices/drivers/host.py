"""Runs a kernel that is a function of a shared library, on the host's processor."""

import ctypes
import ctypes.util
import platform
import tempfile
from array import array
from collections.abc import Callable, Sequence
from typing import Any


class Driver:
    """Calls the function named `entry`, which takes an instance's number and its part of each
    buffer."""

    def __init__(self, choose: Callable[[Sequence[str]], int], entry: str) -> None:
        self.name = self.version = platform.machine()
        self._entry = entry

    def load(self, code: bytes, count: int) -> Any:
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            file.write(code)
            file.flush()
            try:
                if b"__gxx_personality" in code:  # a C linker leaves C++'s runtime out
                    ctypes.CDLL(ctypes.util.find_library("stdc++"), ctypes.RTLD_GLOBAL)
                return ctypes.CDLL(file.name)[self._entry]
            except (OSError, AttributeError) as error:
                raise RuntimeError(str(error).replace(f"{file.name}: ", "")) from None

    def dispatch(self, kernel: Any, buffers: Sequence[Sequence[int]]) -> list["array[int]"]:
        """Runs every instance, one after another."""
        work, *own = (array("I", words) for words in buffers)
        instances = work[0]
        for instance in range(instances):
            starts = [w.buffer_info()[0] + 4 * instance * len(w) // instances for w in own]
            kernel(instance, *map(ctypes.c_void_p, starts))
        return [work, *own]

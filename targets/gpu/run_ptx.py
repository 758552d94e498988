"""Runs `kernel0` with cuda-bindings alone, and exits with 0 if its buffers end as expected.

    python3 run_ptx.py KERNEL.ptx CASE.json

Argument 0 lists the instances. The last argument stays zero unless an instance is stopped.
"""

import ctypes
import json
import sys
from array import array
from pathlib import Path
from typing import Any


def checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        sys.exit(result[0].name)
    return result[-1]


def main(ptx: str, case_path: str) -> int:
    from cuda.bindings import driver

    case = json.loads(Path(case_path).read_text())
    count = case["instances"]
    checked(driver.cuInit(0))
    context = checked(driver.cuDevicePrimaryCtxRetain(checked(driver.cuDeviceGet(0))))
    checked(driver.cuCtxSetCurrent(context))
    module = checked(driver.cuModuleLoadData(Path(ptx).read_bytes() + b"\0"))
    kernel = checked(driver.cuModuleGetFunction(module, b"kernel0"))
    host = [array("I", w) for w in ([count, 0, 0, *range(count)], *case["buffers"], [0] * count)]
    addresses = tuple(int(checked(driver.cuMemAlloc(4 * len(words)))) for words in host)
    for address, words in zip(addresses, host, strict=True):
        checked(driver.cuMemcpyHtoD(address, words.buffer_info()[0], 4 * len(words)))
    arguments = (addresses, (ctypes.c_void_p,) * len(addresses))
    checked(driver.cuLaunchKernel(kernel, -(-count // 128), 1, 1, 128, 1, 1, 0, 0, arguments, 0))
    for k, expected in enumerate([*case["expected"], [0] * count], 1):
        checked(driver.cuMemcpyDtoH(host[k].buffer_info()[0], addresses[k], 4 * len(expected)))
        for at, (word, wanted) in enumerate(zip(host[k], expected, strict=True)):
            if word != wanted:
                print(f"argument {k}, word {at}: {word:#x}, and should be {wanted:#x}")
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

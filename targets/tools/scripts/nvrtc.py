"""Compiles CUDA C++ to a cubin with NVRTC, through cuda-bindings.

python3 nvrtc.py OPTIONS SOURCE -o OUTPUT
"""

import sys
from collections.abc import Sequence
from pathlib import Path


def version() -> str:
    from cuda.bindings import nvrtc

    return "NVRTC {1}.{2}".format(*nvrtc.nvrtcVersion())


def build(arguments: Sequence[str]) -> bytes:
    from cuda.bindings import nvrtc

    *options, source, _, _ = (word.encode() for word in arguments)
    _, program = nvrtc.nvrtcCreateProgram(Path(source.decode()).read_bytes(), source, 0, [], [])
    try:
        status = nvrtc.nvrtcCompileProgram(program, len(options), options)[0]
        if status != 0:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            raise RuntimeError(log.rstrip(b"\0").decode(errors="replace") + status.name)
        cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
        return bytes(cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


if __name__ == "__main__":
    try:
        Path(sys.argv[-1]).write_bytes(build(sys.argv[1:]))
    except RuntimeError as error:
        sys.exit(str(error))

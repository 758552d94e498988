"""Stands in for `slangc`, with the compiler's library from the `slangpy` package.

    python3 slangc.py ARGUMENTS -o OUTPUT

The arguments go to Slang's own parser, so a real `slangc` takes the same ones.
"""

import ctypes
import os
import sys
from collections.abc import Sequence
from ctypes import c_char_p, c_size_t, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path

ENVIRONMENT = {"SLANG_USE_SPV_SOURCE_LANGUAGE_UNKNOWN": "1"}
"""A `spirv-val` from before 2024 refuses a module that names Slang as its source language."""


@cache
def _session() -> tuple[ctypes.CDLL, c_void_p]:
    package = find_spec("slangpy")
    folders = list(package.submodule_search_locations or ()) if package else []
    patterns = ("libslang-compiler.*", "libslang.*")
    found = [path for folder in folders for each in patterns for path in Path(folder).glob(each)]
    if not found:
        raise RuntimeError("the slangpy package is not installed")
    os.environ.update(ENVIRONMENT)
    slang = ctypes.CDLL(str(found[0]))
    for function in (
        slang.spCreateSession,
        slang.spCreateCompileRequest,
        slang.spGetEntryPointCode,
    ):
        function.restype = c_void_p
    slang.spGetDiagnosticOutput.restype = slang.spGetBuildTagString.restype = c_char_p
    return slang, c_void_p(slang.spCreateSession(None))


def version() -> str:
    return f"Slang {_session()[0].spGetBuildTagString().decode()}"


def build(arguments: Sequence[str]) -> bytes:
    slang, session = _session()
    request, size = c_void_p(slang.spCreateCompileRequest(session)), c_size_t()
    words = (c_char_p * len(arguments))(*(word.encode() for word in arguments))
    try:
        status = slang.spProcessCommandLineArguments(request, words, len(words))
        if status < 0 or slang.spCompile(request) < 0:
            raise RuntimeError(slang.spGetDiagnosticOutput(request).decode(errors="replace"))
        return ctypes.string_at(
            slang.spGetEntryPointCode(request, 0, ctypes.byref(size)), size.value
        )
    finally:
        slang.spDestroyCompileRequest(request)


if __name__ == "__main__":
    try:
        Path(sys.argv[-1]).write_bytes(build(sys.argv[1:]))
    except RuntimeError as error:
        sys.exit(str(error))

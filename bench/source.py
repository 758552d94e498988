"""Checks printed source with other people's compilers, and counts the idioms in generated cases.

usage: source.py [CASES [SHADERS]]    (5,000 and 300)
"""

import re
import shutil
import sys
from itertools import islice
from pathlib import Path

from measure import table

from cfgcut.compiler.devices import open_device
from cfgcut.compiler.emit.source import LANGUAGES, emit_source
from cfgcut.fuzz.generator import generate

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from printed import IDIOM_PATTERNS, cases, tool, wrong_on_host, wrong_on_vulkan, wrong_on_wgpu


def joined(some, suffix):
    return "\n".join(emit_source(module, LANGUAGES[suffix], f"k{n}") for n, module, _ in some)


def opencl(some):
    tool(["clang-22", "-x", "cl", "-cl-std=CL1.2", "-fsyntax-only", "-"], joined(some, ".cl"))
    return wrong_on_host(some, ".cl", "clang-22")


def cuda(some):
    if shutil.which("nvcc"):
        tool(["nvcc", "-x", "cu", "-ptx", "-G", "-o", "/dev/null", "-"], joined(some, ".cu"))
    return wrong_on_host(some, ".cu", "clang-22")


def soundness(most: int, shaders: int):
    checks = {
        "C: clang and gcc": (most, lambda some: wrong_on_host(some, ".c", "clang-22", "gcc")),
        "OpenCL C: clang": (shaders, opencl),
        "CUDA: nvcc and clang": (shaders, cuda),
        "GLSL: glslang, Vulkan": (shaders, lambda s: wrong_on_vulkan(s, open_device("vulkan"))),
        "WGSL: wgpu": (shaders, lambda some: wrong_on_wgpu(some, open_device("wgpu"))),
    }
    for name, (count, check) in checks.items():
        source, wrong = islice(cases(), count), []
        while some := list(islice(source, 100)):
            wrong += check(some)
        yield name, count, " ".join(map(str, wrong)) or "none"


def idioms(count: int = 300):
    texts = [emit_source(generate(s, 40, "reducible"), LANGUAGES[".glsl"]) for s in range(count)]
    for name, pattern in IDIOM_PATTERNS.items():
        yield name, f"{sum(bool(re.search(pattern, text)) for text in texts) / count:.0%}"


if __name__ == "__main__":
    most, shaders = [*map(int, sys.argv[1:]), *(5000, 300)[len(sys.argv) - 1 :]]
    table(("Idiom", "Cases of 40 blocks that have it"), idioms())
    table(("Language", "Cases", "Seeds with a wrong result"), soundness(most, shaders))

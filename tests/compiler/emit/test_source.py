"""Printed source is valid, is defined, and computes what the interpreter does."""

from functools import cache
from itertools import islice

import pytest
from on_devices import device_or_skip
from printed import cases, difference_on, through_glslang, tool, wrong_on_host

from cfgcut.compiler.emit.source import LANGUAGES, emit_source
from cfgcut.compiler.ir import Buffer, Role
from support import needs


@cache
def sample(size):
    return list(islice(cases(), size))


@needs("gcc", "clang-22")
@pytest.mark.parametrize(("suffix", "size"), [(".c", 60), (".cu", 15), (".cl", 15)])
def test_it_is_defined_and_agrees_with_the_interpreter_on_the_host(suffix, size):
    compilers = [["clang-22"], ["gcc"]] if suffix == ".c" else [["clang-22"]]
    assert wrong_on_host(sample(size), suffix, *compilers) == []


@needs("clang-22")
def test_opencl_is_valid():
    texts = [emit_source(module, LANGUAGES[".cl"], f"k{seed}") for seed, module, _ in sample(60)]
    tool(["clang-22", "-x", "cl", "-cl-std=CL1.2", "-fsyntax-only", "-"], "\n".join(texts))


@needs("glslangValidator", "spirv-val")
def test_glsl_runs_on_the_vulkan_device():
    device = device_or_skip("vulkan")
    for seed, module, expected in sample(8):
        kernel = device.load(through_glslang(module), module.buffers)
        assert difference_on(device, kernel, expected) is None, seed


def test_wgsl_runs_on_the_wgpu_device():
    device = device_or_skip("wgpu")
    for seed, module, expected in sample(15):
        buffers = (*module.buffers, Buffer("status", Role.OUTPUT, 1))
        kernel = device._load(emit_source(module, LANGUAGES[".wgsl"]), buffers)
        assert difference_on(device, kernel, expected) is None, seed

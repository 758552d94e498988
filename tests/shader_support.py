"""Compiles and runs the compute shaders of tests."""

import struct
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.meaning.given import input_of
from cfgcut.reducer.shaders.meaning import ShaderMeaning
from cfgcut.targets.runners.shader_devices import software_devices
from support import SAMPLES, needs

needs_glslang = needs("glslangValidator", "spirv-val", "spirv-as", "spirv-dis", "spirv-opt")
STEPS = 1_000_000
EXTENSIONS = [
    "EXT_shader_explicit_arithmetic_types",
    "EXT_shader_16bit_storage",
    "EXT_shader_8bit_storage",
    *(
        f"KHR_shader_subgroup_{name}"
        for name in ("vote", "arithmetic", "ballot", "shuffle", "quad")
    ),
    "KHR_shader_subgroup_clustered",
]


@cache
def compiled(source, stage="comp", flags="--target-env vulkan1.1"):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"a.{stage}").write_text(source)
        command = ["glslangValidator", *flags.split(), f"a.{stage}", "-o", "a.spv"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout
        return Path(folder, "a.spv").read_bytes()


def sample(name):
    return compiled((SAMPLES / "shaders" / name).read_text())


def shader(body, size=1, declarations=""):
    """A shader with the buffers `a` and `o` of words, `x` and `y` of floats, and the index `id`."""
    enabled = "".join(f"#extension GL_{name} : enable\n" for name in EXTENSIONS)
    return compiled(
        f"""#version 450
        {enabled}
        layout(local_size_x = {size}) in;
        layout(std430, binding = 0) buffer A {{ uint a[]; }};
        layout(std430, binding = 1) buffer O {{ uint o[]; }};
        layout(std430, binding = 2) buffer X {{ float x[]; }};
        layout(std430, binding = 3) buffer Y {{ float y[]; }};
        {declarations}
        void main() {{ uint id = gl_LocalInvocationID.x; {body} }}"""
    )


def meaning(code):
    return ShaderMeaning(parse_document(code))


def run(code, values=None, **buffers):
    own = meaning(code)
    return own.run(own.checked(input_of({"buffers": buffers, "values": values or {}})), STEPS)


def words(finished, binding=1):
    """The words of a buffer after a run that has ended, with None for each that is left open."""
    assert not finished.cause, finished.cause
    region = finished.execution.regions[0, binding]
    found = struct.unpack(f"<{len(region.data) // 4}I", region.data)
    return [None if 4 * k in region.marks else word for k, word in enumerate(found)]


def edited(code, old, new):
    text = subprocess.check_output(["spirv-dis", "-"], input=code).decode()
    assert old in text
    assemble = ["spirv-as", "--target-env", "vulkan1.1", "-", "-o", "-"]
    return subprocess.check_output(assemble, input=text.replace(old, new).encode())


def drivers():
    found = list(software_devices())
    if len(found) < 2:
        pytest.skip("lavapipe and SwiftShader are not both installed")
    return found

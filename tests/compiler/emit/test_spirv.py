import subprocess

from arbitrary import arbitrary

from cfgcut.compiler.devices.guard import guard
from cfgcut.compiler.emit.shader import structured
from cfgcut.compiler.emit.spirv import emit_spirv
from cfgcut.compiler.ir.text import parse
from cfgcut.fuzz.generator import generate
from support import needs

pytestmark = needs("spirv-val")


def complaint(module, environment="vulkan1.3"):
    command = ["spirv-val", "--target-env", environment, "-"]
    done = subprocess.run(command, input=emit_spirv(module), capture_output=True, check=False)
    assert bool(done.returncode) == bool(done.stderr)
    return done.stderr.decode()


def test_restructured_modules_are_valid_for_vulkan():
    for seed in range(30):
        assert complaint(structured(generate(seed, 10 + 2 * seed))) == ""
        assert complaint(guard(structured(arbitrary(seed)), 9), "vulkan1.0") == ""


def test_a_frame_buffer_is_valid():
    assert (
        complaint(parse("cfg 1\nframe f[3]\nvar x: u32\ne:\n x = f[x]\n f[1] = undef\n return\n"))
        == ""
    )


def test_the_emitter_mends_nothing_so_the_validator_judges_the_structure():
    raw = "cfg 1\nvar c: bool\ne:\n branch c, a, b\na:\n jump z\nb:\n jump z\nz:\n return\n"
    assert "Selection must be structured" in complaint(parse(raw))
    assert complaint(structured(parse(raw))) == ""

import re
import subprocess
from dataclasses import replace

import pytest
from arbitrary import arbitrary

from cfgcut.compiler.devices import native
from cfgcut.compiler.emit.llvm import (
    HOST,
    Amdgpu,
    LlvmVersion,
    Nvptx,
    Vulkan,
    Wasm32,
    emit_llvm,
    emit_main,
)
from cfgcut.compiler.ir import Role
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.oracle.interpreter import Interpreter
from cfgcut.fuzz.generator import generate
from support import needs

DIAMOND = """cfg 1
input in[1]
output out[1]
var x, same, dead: u32
entry:
  x = in[0]
  same = id
  index x, 1: join, 2: join, 3: empty, default: arm
join:
  out[0] = x
  out[0] = same
  return
nowhere:
  jump join
empty:
  jump join
arm:
  x = 7
  dead = add x, 1
  jump join
"""


def emitted(text):
    source = emit_llvm({"f": parse(text)})
    native.binding().parse_assembly(source).verify()
    return source


def styled(module, style):
    return replace(module, settings=(("style", str(style)),))


def tool(command, text):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_blocks_keep_their_labels_and_order_and_empty_ones_stay_empty():
    for style in range(20):
        source = emit_llvm({"f": styled(parse(DIAMOND), style)}).split("\n}")[0]
        assert re.findall(r"^(\S+):$", source, re.M) == ["entry", "join", "nowhere", "empty", "arm"]
        assert "empty:\n  br label %join\n" in source


def test_a_value_is_never_named_like_a_block():
    labels = [f"x.{k}" for k in range(1, 6)]
    blocks = "".join(f"  x = add x, 1\n  jump {label}\n{label}:\n" for label in labels)
    assert emitted(f"cfg 1\nvar x: u32\nentry:\n{blocks}  return\n").count(" = add ") == 5


def test_styles_reach_every_kind_of_instruction():
    source = emit_llvm({f"f{seed}": arbitrary(seed) for seed in range(24)})
    kinds = ["phi {", "phi <2 x", "extractvalue", "extractelement", "bitcast", "call", "alloca i"]
    assert [kind for kind in kinds if f"= {kind}" not in source] == []


def test_deleting_instructions_does_not_respell_the_rest():
    def opcodes(module):
        last = emit_llvm({"f": module}).split("\nb11:")[1].split("\n}")[0]
        return [code for code in re.findall(r"= (\w+)", last) if code != "phi"]

    for seed in range(1, 12):
        module = arbitrary(seed)
        emptied = [replace(block, instructions=()) for block in module.blocks[1:-1]]
        smaller = replace(module, blocks=(module.blocks[0], *emptied, module.blocks[-1]))
        assert opcodes(smaller) == opcodes(module) != []


def test_a_deep_graph_needs_no_deep_stack():
    blocks = "".join(f"b{k}:\n  x = add x, 1\n  branch c, b{k + 1}, end\n" for k in range(3000))
    text = f"cfg 1\noutput out[1]\nvar x: u32\nvar c: bool\n{blocks}b3000:\n  jump b0\n"
    assert emitted(text + "end:\n  out[0] = x\n  return\n").count("phi") == 2


@pytest.mark.parametrize(
    "version", [pytest.param(v, marks=needs(f"opt-{v}")) for v in (14, 19, 22)]
)
def test_each_version_of_llvm_verifies_its_dialect_on_each_platform(version):
    functions = {f"f{seed}": arbitrary(seed) for seed in range(12)}
    for platform in (HOST, Wasm32(), Nvptx(), Amdgpu()):
        source = emit_llvm(functions, platform, LlvmVersion(version))
        tool([f"opt-{version}", "-passes=verify", "-disable-output"], source)


@pytest.mark.parametrize("version", [pytest.param(v, marks=needs(f"lli-{v}")) for v in (14, 22)])
def test_an_export_with_a_main_runs_in_lli(version):
    module, dialect = styled(generate(5, 20, "loops"), 1), LlvmVersion(version)
    main = emit_main("kernel", module.buffers, [0, 9], 3, dialect)
    printed = tool([f"lli-{version}"], emit_llvm({"kernel": module}, HOST, dialect) + main)
    for instance, line in zip([0, 9], printed.splitlines(), strict=True):
        memory = Interpreter(module).run(instance, 3).memory
        words = [w for b in module.buffers if b.role is Role.OUTPUT for w in memory[b.name]]
        assert line == " ".join([f"{instance}:", *map(str, words)])


@needs("llc-22", "spirv-val")
def test_the_vulkan_platform_gives_a_valid_shader(tmp_path):
    module = parse(
        "cfg 1\ninput a[2]\noutput b[3]\nvar x: u32\ne:\n x = a[1]\n b[x] = x\n return\n"
    )
    shader = tmp_path / "shader.spv"
    tool(["llc-22", "-O0", "-filetype=obj", "-o", shader], emit_llvm({"main": module}, Vulkan()))
    tool(["spirv-val", "--target-env", "vulkan1.3", shader], "")

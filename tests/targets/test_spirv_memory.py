"""The SPIR-V interpreter's pointers and composites, held to lavapipe."""

import subprocess
from random import Random

import pytest
from on_devices import device_or_skip

from cfgcut.compiler.devices import Work
from cfgcut.compiler.devices.dispatch import dispatch
from cfgcut.compiler.ir import Buffer, Role
from cfgcut.reducer.shaders.values import Undecided
from cfgcut.targets.oracles.shaders import dispatched
from support import SAMPLES, needs

pytestmark = needs("spirv-as", "spirv-val")

STALE_CHAIN = (SAMPLES / "stale-chain.spvasm").read_text()
DECLARATIONS = STALE_CHAIN.partition("%pair = ")[0]
WORDS = 48
PARTS = {"u32": [], "vec": ["u32"] * 2, "row": ["vec"] * 2, "all": ["u32", "row", "vec"]}
TYPES = """
%vec = OpTypeVector %u32 2
%row = OpTypeArray %vec %c2
%all = OpTypeStruct %u32 %row %vec
%kvec = OpConstantComposite %vec %c1 %c2
%krow = OpConstantComposite %row %kvec %kvec
%kall = OpConstantComposite %all %c7 %krow %kvec
%zall = OpConstantNull %all
"""


def assembled(text):
    assemble = ["spirv-as", "--target-env", "vulkan1.0", "-", "-o", "-"]
    code = subprocess.run(assemble, input=text.encode(), capture_output=True, check=True).stdout
    subprocess.run(["spirv-val", "-"], input=code, check=True)
    return code


def interpreted(code, words=1):
    return dispatched(code, [Work([0]).encoded()], [[0] * words], 1000)[0]


def on_lavapipe(code, words=1):
    device = device_or_skip("vulkan")
    kernel = device.load(code, [Buffer("out", Role.OUTPUT, words)])
    return list(dispatch(device, kernel, 1)[0]["out"])


def aliasing_shader(seed):
    """Takes pointers into variables that start as one shared constant, and stores and loads whole
    and in part, through old pointers as often as through new ones. A function does so too."""
    rng, top, code = Random(seed), [TYPES], []
    top += [f"%n{k} = OpConstant %u32 {k}" for k in range(WORDS)]
    for space in ("Function", "Private"):
        top += [f"%{space}_{name} = OpTypePointer {space} %{name}" for name in PARTS]
    top += ["%g = OpVariable %Private_all Private %kall"]
    top += ["%takes = OpTypeFunction %all %Function_all"]
    pointers = [("%a", "Function", "all"), ("%b", "Function", "all"), ("%g", "Private", "all")]
    values = {"u32": ["%n9"], "vec": ["%kvec"], "row": ["%krow"], "all": ["%kall", "%zall"]}

    def define(text):
        code.append(f"%v{len(code)} = {text}")
        return f"%v{len(code) - 1}"

    for word in range(WORDS):
        for _ in range(3):
            pointer, space, type_ = rng.choice(pointers)
            at = rng.randrange(len(PARTS[type_]) or 1)
            part = PARTS[type_][at] if PARTS[type_] else None
            match rng.choice(["chain", "store", "store", "load", "insert", "call"]):
                case "chain" if part:
                    inner = define(f"OpAccessChain %{space}_{part} {pointer} %n{at}")
                    pointers.append((inner, space, part))
                case "store":
                    values["u32"].append(f"%n{rng.randrange(WORDS)}")
                    code.append(f"OpStore {pointer} {rng.choice(values[type_])}")
                case "insert" if part:
                    operands = f"{rng.choice(values[part])} {rng.choice(values[type_])} {at}"
                    values[type_].append(define(f"OpCompositeInsert %{type_} {operands}"))
                case "call":
                    argument = rng.choice(["%a", "%b"])
                    values["all"].append(define(f"OpFunctionCall %all %swap {argument}"))
                case _:
                    values[type_].append(define(f"OpLoad %{type_} {pointer}"))
        pointer, _, type_ = rng.choice(pointers)
        value = rng.choice([define(f"OpLoad %{type_} {pointer}"), rng.choice(values[type_])])
        while PARTS[type_]:
            at = rng.randrange(len(PARTS[type_]))
            type_ = PARTS[type_][at]
            value = define(f"OpCompositeExtract %{type_} {value} {at}")
        code.append(f"OpStore {define(f'OpAccessChain %pword %out %c0 %n{word}')} {value}")
    swap = """
        %swap = OpFunction %all None %takes
        %given = OpFunctionParameter %Function_all
        %start = OpLabel
        %own = OpVariable %Function_all Function %kall
        %first = OpAccessChain %Function_u32 %own %c0
        %fresh = OpLoad %u32 %first
        %theirs = OpLoad %all %given
        %global = OpLoad %all %g
        OpStore %own %theirs
        OpStore %given %global
        %moved = OpLoad %u32 %first
        %sum = OpIAdd %u32 %fresh %moved
        OpStore %first %sum
        %result = OpLoad %all %own
        OpReturnValue %result
        OpFunctionEnd"""
    main = ["%main = OpFunction %void None %fn", "%entry = OpLabel"]
    main += [f"{name} = OpVariable %Function_all Function %kall" for name in ("%a", "%b")]
    return "\n".join([DECLARATIONS, *top, swap, *main, *code, "OpReturn", "OpFunctionEnd"])


def test_a_pointer_names_a_place_whatever_is_stored_there_later():
    code = assembled(STALE_CHAIN)
    assert interpreted(code) == [7]
    assert on_lavapipe(code) == [7]


@pytest.mark.parametrize("seed", range(4))
def test_aliases_of_composites_and_constants_behave_as_on_lavapipe(seed):
    code = assembled(aliasing_shader(seed))
    assert interpreted(code, WORDS) == on_lavapipe(code, WORDS)


COUNTING = STALE_CHAIN.replace(
    "OpStore %at %v", "%old = OpLoad %u32 %at\n%new = OpIAdd %u32 %old %v\nOpStore %at %new"
)


def test_a_workgroup_of_one_runs_once():
    assert interpreted(assembled(COUNTING)) == [7]


@pytest.mark.parametrize(
    "text",
    [
        COUNTING.replace("LocalSize 1", "LocalSize 64"),
        STALE_CHAIN.replace(
            "OpDecorate %words", "OpDecorate %v RelaxedPrecision\nOpDecorate %words"
        ).replace("%u32 7", "%u32 70000"),
    ],
    ids=["a race", "relaxed precision"],
)
def test_a_result_that_is_up_to_the_driver_is_not_given(text):
    with pytest.raises(Undecided):
        interpreted(assembled(text))

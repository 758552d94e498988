import pytest

from cfgcut.compiler.errors import MissingTool, UserError
from cfgcut.compiler.ir.text import load, parse
from cfgcut.corpus.store import BUILT_IN
from cfgcut.fuzz.convert import render_module
from cfgcut.targets.table import open_target
from cfgcut.targets.target import Capture, TargetSpec
from cfgcut.targets.verdict import Kind, Outcome
from support import needs

pytestmark = needs("spirv-opt", "spirv-val", "spirv-as", "spirv-dis")

MODULE = parse(
    "cfg 1\noutput out[1]\nvar x: u32\nvar c: bool\na:\n x = id\n jump b\n"
    "b:\n x = add x, 77\n c = lt x, 200\n branch c, b, e\ne:\n out[0] = x\n return\n",
    "test.cfg",
)
MISCOMPILER = """
case "$*" in *--version*) exec spirv-opt --version;; esac
if [ "$3" = input.spv ]; then exec <input.spv >output.spv; fi
spirv-dis - | sed 's/OpConstant %uint 77/OpConstant %uint 78/' |
  spirv-as --target-env vulkan1.1 - -o -
"""


def target(name, **options):
    return open_target(TargetSpec(name, None, tuple(options.items())))


def running(name, **options):
    try:
        return target(name, adapter="llvmpipe", **options)
    except MissingTool as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("name", ["spirv-opt", "spirv-cross"])
def test_a_loop_survives_as_a_module_and_as_a_capture(name):
    chosen = running(name)
    assert chosen.check(MODULE).outcome is Outcome.PASS
    for suffix in chosen.captures:
        whole = render_module(MODULE, suffix)
        assert chosen.check_capture(Capture(suffix, whole)).outcome is Outcome.PASS
        assert chosen.check_capture(Capture(suffix, whole[:200])).outcome is Outcome.INVALID


def test_a_wrong_result_shows_on_the_driver_with_and_without_cfgcut(script, reproduce):
    buggy = running("spirv-opt", tool=script("spirv-opt", MISCOMPILER))
    verdict = buggy.check(MODULE)
    assert verdict.kind is Kind.WRONG_RESULT
    assert verdict.detail.startswith("instance 0: out[0] is 0xea, and should be 0xe7\n")
    found = buggy.reproducer(MODULE, verdict)
    assert reproduce(found.files, found.command) == 1
    script("spirv-opt", 'exec spirv-opt "$@"')
    assert reproduce(found.files, found.command) == 0


def test_invalid_output_is_found(script):
    tool = script("spirv-opt", 'spirv-opt "$@" | head -c 400')
    assert target("spirv-opt", tool=tool, adapter="none").check(MODULE).kind is Kind.INVALID_OUTPUT


@pytest.mark.parametrize("passes", ["-o /x", "-Oconfig=/x", "--no-such-pass"])
def test_option_passes_takes_only_passes(passes):
    with pytest.raises(UserError, match="no pass of spirv-opt"):
        target("spirv-opt", passes=passes, adapter="none")


def test_a_named_adapter_must_exist():
    with pytest.raises(MissingTool, match="apt install mesa-vulkan-drivers"):
        target("spirv-opt", adapter="no such card")


def test_a_candidate_is_validated_when_invalid_output_is_sought():
    module = load(BUILT_IN / "spirv-opt-unroll-stale-phi" / "module.cfg")
    chosen = target("spirv-opt", adapter="none")
    verdict = chosen.check(module)
    assert chosen.check_for(module, verdict).signature == verdict.signature

"""A module that a target's language does not define is `invalid`, and never a finding."""

from dataclasses import replace
from functools import cache

import pytest

from cfgcut.base.errors import MissingTool, UserError
from cfgcut.compiler.ir.text import load, parse
from cfgcut.reducer.formats.spirv.words import instructions
from cfgcut.targets import FORMS, Chain, Target, Worker, failure
from cfgcut.targets.chain.stages import Job
from cfgcut.targets.own.description import parse_description
from cfgcut.targets.table import open_target
from cfgcut.targets.target import Limit, TargetSpec
from cfgcut.targets.tools.spirv.linking import compiled_together
from cfgcut.targets.verdict import Kind
from cfgcut.targets.workers.checking import check_batch
from support import SAMPLES, needs

REASSOCIATED, AFTER_CONTINUE, IRREDUCIBLE = (
    load(SAMPLES / f"{name}.cfg")
    for name in ("float-reassociated", "barrier-after-continue", "irreducible")
)


def kernel(declarations, code):
    text = f"cfg 2; output out[1]; var h: u32; {declarations}; a:; h = id; {code}; return"
    return parse(text.replace(";", "\n"))


PLAIN = kernel("", "out[0] = h")
WIDE = kernel("var w: u64", "w = cast h; w = shl w, 33; w = shr w, 32; h = cast w; out[0] = h")


@cache
def target(name, **options):
    """Opened once, since a driver is slow to start."""
    try:
        return open_target(TargetSpec(name, None, tuple(options.items())))
    except MissingTool as error:
        pytest.skip(str(error))


@pytest.fixture
def target_file(tmp_path):
    """Its compiler fails on everything, so a case is a finding unless it is invalid."""

    def opened(text):
        (path := tmp_path / "mine.toml").write_text(f'command = "false"\n{text}')
        return open_target(TargetSpec(str(path)))

    return opened


def why_invalid(verdict):
    assert verdict.outcome == "invalid", verdict
    return verdict.detail


def test_a_wgsl_target_file_lacks_u64_unless_it_opts_in(target_file):
    standard = target_file('input = "wgsl"')
    assert "uses u64, which target" in why_invalid(standard.check(WIDE))
    assert standard.check(PLAIN).failed
    with Worker(standard.spec) as worker:
        assert worker.info.without == ("u64",)
    assert target_file('input = "wgsl"\nwithout = []').check(WIDE).failed
    assert target_file('input = "glsl"').check(WIDE).failed
    assert Chain(TargetSpec("mine"), FORMS[".wgsl"]).without == ("u64",)


@pytest.mark.parametrize(
    ("name", "module", "used"),
    [
        ("u64", kernel("", "h = cast 7u64"), "u64"),
        ("all", WIDE, "u64"),
        ("floats", REASSOCIATED, "f32"),
        ("f32", REASSOCIATED, "f32"),
        ("narrow", kernel("function f(x: u16) {; a:; return; }", "f(1)"), "u16"),
    ],
)
def test_a_type_is_lacking_by_its_own_name_or_by_its_features(target_file, name, module, used):
    lacking = target_file(f'input = "ll"\nwithout = ["calls", "{name}"]')
    assert f"uses {used}," in why_invalid(lacking.check(module))
    assert lacking.check(PLAIN).failed


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ('["i64"]', "has 'i64', which is no feature or type; choose from"),
        ('"u64"', "must be a list"),
    ],
)
def test_a_mistake_in_without_has_its_place(value, message):
    text = f'input = "ll"\ncommand = "cat"\nwithout = {value}'
    with pytest.raises(UserError, match=f"t.toml:3:1: 'without' {message}"):
        parse_description(text.encode(), "t.toml")


def test_a_target_in_python_is_given_no_type_that_it_lacks():
    class Mine(Target):
        without = ("u64",)

        def version(self):
            return "1"

        def check(self, module):
            return failure(Kind.CRASH, "always")

    verdicts = check_batch(Mine(TargetSpec("mine")), [WIDE, PLAIN])
    assert [verdict.outcome for verdict in verdicts] == ["invalid", "fail"]


@pytest.mark.parametrize(("name", "options"), [("naga", {"input": "wgsl"}), ("wgpu", {})])
def test_naga_opts_in_to_u64_on_an_adapter_that_has_it(name, options):
    opened = target(name, adapter="llvmpipe", **options)
    assert opened.without == () and opened.check(WIDE).outcome == "pass"


@pytest.mark.parametrize(
    ("name", "options", "outcome"),
    [
        ("vulkan", {"input": "glsl"}, "pass"),
        ("vulkan", {"input": "spv"}, "pass"),
        ("spirv-opt", {"adapter": "llvmpipe"}, "pass"),
        ("spirv-cross", {"adapter": "llvmpipe"}, "pass"),
        ("wgpu", {"adapter": "llvmpipe"}, "invalid"),
        ("naga", {"adapter": "llvmpipe", "input": "wgsl"}, "invalid"),
        ("slang", {}, "invalid"),  # it drops `precise`
    ],
)
def test_floats_that_could_be_reassociated(name, options, outcome):
    assert target(name, **options).check(REASSOCIATED).outcome == outcome


def test_wgpu_is_excused_by_a_float_of_any_of_its_instances():
    late = "h = sub -2, h; f = itof h; f = fadd f, 16777216; f = fadd f, 1; h = ftoi f"
    code = f"c = lt 3000, h; branch c, b, e; b:; {late}; out[0] = h; jump e; e:"
    module = kernel("var f: f32; var c: bool", code)
    assert "instance 3001" in why_invalid(target("wgpu", adapter="llvmpipe").check(module))


@needs("spirv-val")
@pytest.mark.parametrize("form", ["wgsl", "glsl", "hlsl", "spv"])
def test_a_target_file_may_reassociate_but_not_crash(target_file, form):
    running = target_file(f'input = "{form}"\noutput = "spv"')
    assert "may rearrange" in why_invalid(running.check(REASSOCIATED))
    assert target_file(f'input = "{form}"').check(REASSOCIATED).failed


def test_an_overflowing_conversion_is_undefined_in_c_but_not_in_llvm_ir(target_file):
    module = kernel("var f: f32", "f = itof 0x7fffffff; h = ftoi f")
    assert "fit no integer" in why_invalid(target_file('input = "c"\noutput = "ll"').check(module))
    assert target_file('input = "ll"\noutput = "ll"').check(module).failed


@needs("glslangValidator")
def test_shaders_that_are_compiled_together_stay_precise():
    job = Job(FORMS[".glsl"].write(REASSOCIATED), ".glsl", Limit(10, 1))
    done = compiled_together(target("vulkan", input="glsl").stages[0], {0: job, 1: job})
    assert sorted(done) == [0, 1]
    for code in map(instructions, done.values()):
        precise = {words[0] for op, words in code if op == "Decorate" and words[1:] == (42,)}
        assert precise == {words[1] for op, words in code if op == "FAdd"} != set()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("vulkan", {"input": "glsl"}),
        ("slang", {}),
        ("naga", {"adapter": "llvmpipe", "input": "wgsl"}),
    ],
)
def test_a_barrier_after_a_divergent_continue_is_invalid(name, options):
    undefined, fine = target(name, **options).check_batch([AFTER_CONTINUE, PLAIN])
    assert "does not define a barrier" in why_invalid(undefined)
    assert fine.outcome == "pass"


def test_source_may_not_read_unwritten_shared_memory():
    module = kernel("shared s[1]", "h = s[h]")
    assert "s[0] is read unwritten" in why_invalid(target("opencl").check(module))


def test_opencl_gets_an_irreducible_graph_only_on_request():
    assert "--option irreducible=on" in why_invalid(target("opencl").check(IRREDUCIBLE))
    asked = target("opencl", irreducible="on")
    assert asked.precondition(IRREDUCIBLE) is None and "irreducible" in asked.profiles
    with_dispatcher = replace(IRREDUCIBLE, settings=(("recipe.idioms", "no-goto"),))
    assert target("opencl").precondition(with_dispatcher) is None
    with pytest.raises(UserError, match="option irreducible is on or off, not 'yes'"):
        target("opencl", irreducible="yes")


def test_so_does_an_opencl_target_file(target_file):
    usual = target_file('input = "cl"')
    assert "several entries" in why_invalid(usual.check(IRREDUCIBLE))
    assert set(usual.profiles) == {"reducible", "loops", "switches"}
    for request in ("reducible = false", 'profiles = ["irreducible"]'):
        assert target_file(f'input = "cl"\n{request}').check(IRREDUCIBLE).failed


@pytest.mark.parametrize("form", ["wgsl", "c"])
def test_a_compiler_need_not_take_braces_past_its_languages_limit(target_file, form):
    def nested(depth):
        down = (f"d{k}:; out[0] = h; c = lt {k}, h; branch c, d{k + 1}, u{k}" for k in range(depth))
        up = (f"u{k}:; out[0] = {k}; jump u{k - 1}" for k in range(1, depth))
        last = f"d{depth}:; out[0] = 0; jump u{depth - 1}"
        return kernel("var c: bool", ";".join(["jump d0", *down, last, *up, "u0:; out[0] = h"]))

    opened = target_file(f'input = "{form}"')
    assert opened.check(nested(126)).failed
    assert "braces nest 128 deep" in why_invalid(opened.check(nested(127)))

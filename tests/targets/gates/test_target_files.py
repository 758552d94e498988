"""The `gates` key: no false alarm on a correct restructurer, and each gate can fail."""

import sys

import pytest
from restructuring_support import EXAMPLES, XIR_SAMPLES, anonymous, disguised, run_reproducer

from cfgcut.base.errors import BadInput
from cfgcut.compiler.ir.text import load, parse, render
from cfgcut.compiler.structure import restructure
from cfgcut.corpus.store import BUILT_IN
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.formats.table import parse_document
from cfgcut.targets import Capture, Check, Kind, Outcome, TargetSpec, render_module
from cfgcut.targets.oracles.gates import Gate
from cfgcut.targets.oracles.gates.files import first_breach
from cfgcut.targets.table import open_target
from support import needs

ALL = 'gates = ["structure", "payload", "growth", "fixed-point"]'
EIGHT_BLOCKS = load(BUILT_IN / "eight-block-return" / "module.cfg")
HEAD = "cfg 2\noutput out[1]\nvar x: u32\nvar c: bool\na:\nx = id\nc = cast x\n"
TAIL = "t:\nx = mul x, 7\njump m\nm:\nout[0] = x\nreturn\n"
RAW = parse(f"{HEAD}branch c, t, m\n{TAIL}")
STRUCTURE = "sed 's/branch c, t, m/if c, t, m, merge m/'"


@pytest.fixture
def target(tmp_path):
    def opened(text):
        (tmp_path / "t.toml").write_text(f"version = 2\n{text}")
        return open_target(TargetSpec(str(tmp_path / "t.toml")))

    return opened


def document(module, suffix):
    data = render_module(module, suffix)
    return parse_document(anonymous(data.decode()).encode() if suffix == ".xir" else data)


@pytest.mark.parametrize("suffix", [".cfg", ".xir", ".spv"])
@pytest.mark.parametrize("seed", range(8))
def test_renaming_and_splitting_edges_break_no_gate(seed, suffix):
    module = generate(seed, 10)
    once = disguised(restructure(module).module, seed)
    before, first, second = (document(each, suffix) for each in (module, once, disguised(once)))
    assert first_breach([Gate.STRUCTURE, Gate.PAYLOAD, Gate.GROWTH], before, first) is None
    assert first_breach([Gate.FIXED_POINT], first, second) is None


@pytest.mark.parametrize("suffix", [".cfg", ".xir", ".spv"])
def test_payload_that_reaches_no_buffer_in_its_own_block_is_still_counted(suffix):
    def source(then, otherwise):
        arms = f"t:\n{then}\njump m\ne:\n{otherwise}\njump m\n"
        return document(parse(f"{HEAD}if c, t, e, merge m\n{arms}m:\nout[0] = x\nreturn"), suffix)

    one, two = source("x = xor x, 7", ""), source("x = xor x, 7", "x = xor x, 7")
    assert first_breach([Gate.PAYLOAD], one, two).symptom == "payload is cloned"
    assert first_breach([Gate.PAYLOAD], two, one).symptom == "payload is lost"


def test_steering_may_compute_and_dead_payload_may_go():
    dead = f"{HEAD}branch true, m, t\n{TAIL}"
    counting = "var n: u32\na:\nn = 3\nn = sub n, 1\nindex n, default: b\nb:"
    steered = f"{HEAD.replace('a:', counting)}jump m\nm:\nout[0] = x\nreturn"
    before, after = (parse_document(text.encode()) for text in (dead, steered))
    assert first_breach([Gate.PAYLOAD], before, after) is None


PROXIES = "".join(f"p{k}:\\njump p{k + 1}\\n" for k in range(30))
BREACHES = {
    "the output breaks the single entry rule": "cat",
    "payload is cloned": f"{STRUCTURE} | sed 's/x = mul x, 7/&\\nx = mul x, 1/'",
    "payload is lost": f"{STRUCTURE} | sed '/mul/d'",
    "the output has too many blocks": f"{STRUCTURE} | sed 's/return/jump p0\\n{PROXIES}p30:\\n&/'",
    "a second pass changes the module": f"{STRUCTURE} | sed 's/x = id/&\\nc = true/'",
}


@pytest.mark.parametrize("symptom", BREACHES)
def test_each_gate_fails_and_its_reproducer_says_so(target, tmp_path, symptom):
    tested = target(f"input = 'cfg'\noutput = 'cfg'\n{ALL}\ncommand = '''{BREACHES[symptom]} '''")
    verdict = tested.check(RAW)
    assert (verdict.kind, verdict.signature) == (Kind.UNSTRUCTURED, symptom)
    assert Check.STRUCTURE in verdict.checked
    assert [name for name, _ in tested.artifacts(RAW, verdict)] == ["input.cfg", "output.cfg"]
    done = run_reproducer(tested.reproducer(RAW, verdict), tmp_path / "shown")
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, f"error: {symptom}")


def stages(first, second, top="", own=""):
    return (
        f"input = 'cfg'\noutput = 'cfg'\n{top}\n"
        f"[[stage]]\nname = 'one'\ncommand = '''{first} '''\n{own}\n"
        f"[[stage]]\nname = 'two'\ncommand = '''{second} '''\n"
    )


def test_the_top_level_gates_judge_the_whole_compiler(target, tmp_path):
    verdict = target(stages("cat", STRUCTURE, top=ALL)).check(RAW)
    assert (verdict.outcome, verdict.checked) == (Outcome.PASS, tuple(Check))
    cloning = target(stages(BREACHES["payload is cloned"], "cat", top=ALL))
    verdict = cloning.check(RAW)
    assert verdict.failure.symptom == "payload is cloned"
    assert verdict.failure.suspects == ("one", "two")
    assert run_reproducer(cloning.reproducer(RAW, verdict), tmp_path / "shown").returncode == 1


def test_a_stages_gates_judge_that_stage(target):
    verdict = target(stages("cat", STRUCTURE, own=ALL)).check(RAW)
    assert verdict.signature == "the output breaks the single entry rule [one]"


@pytest.mark.parametrize("form", ["cfg", "xir"])
def test_cp_is_no_restructurer(target, form):
    tested = target(
        f"input = '{form}'\noutput = '{form}'\n{ALL}\ncommand = 'cp {{input}} {{output}}'"
    )
    tested.probe()
    assert tested.check(generate(0, 8, "irreducible")).kind is Kind.UNSTRUCTURED


@needs("spirv-opt", "spirv-val")
def test_gates_on_spirv(target):
    command = "spirv-opt --strip-debug --compact-ids {input} -o {output}"
    tested = target(f"input = 'spv'\n{ALL}\n[[stage]]\nname='a'\noutput='spv'\ncommand='{command}'")
    verdict = tested.check(generate(1, 12, "loops"))
    assert (verdict.outcome, Check.STRUCTURE in verdict.checked) == (Outcome.PASS, True)


def test_an_output_that_cannot_be_read_is_a_finding(target):
    verdict = target(f"input = 'xir'\noutput = 'xir'\n{ALL}\ncommand = 'head -n 5'").check(RAW)
    assert verdict.kind is Kind.INVALID_OUTPUT


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("input='cfg'\noutput='cfg'\ngates=['size']", "which is no gate; choose from structure"),
        ("input='cfg'\ngates=['structure']", 'add output = "cfg", "xir" or "spv"'),
        ("input='ll'\noutput='ll'\ngates=['structure']", "reads only cfg, xir, spv or spvasm"),
        ("input='glsl'\noutput='spv'\ngates=['growth']", "only `structure` works from glsl"),
        ("input='cfg'\noutput='xir'\ngates=['payload']", "needs xir for both"),
        ("input='cfg'\noutput='xir'\ngates=['fixed-point']", "same command again"),
    ],
)
def test_a_gate_that_cannot_be_applied_is_refused_with_its_line(target, text, said):
    with pytest.raises(BadInput, match=said) as caught:
        target(f"{text}\ncommand = 'cat'")
    assert caught.value.line == text.count("\n") + 2


@pytest.mark.parametrize(
    ("edit", "detail"),
    [
        ("s/^cfg/cfg/", None),
        ("s/payload_proxy/renamed/", None),
        ("s/jump backedge/return/", "instance 1 returns after 1 store(s)"),
        ("s/jump backedge/jump spin\\nspin:\\njump spin/", "instance 1 runs on with no effect"),
        ("s/out\\[0\\] = 1/out[0] = 2/", "instance 1 makes store 1 as out[0] = 0x2"),
        ("s/^ *return/jump terminal/", "instance 0 does not end"),
    ],
)
def test_a_module_that_never_ends_is_judged_as_far_as_it_goes(target, edit, detail):
    verdict = target(f"input='cfg'\noutput='cfg'\ncommand='''sed '{edit}' '''").check(EIGHT_BLOCKS)
    if detail is None:
        assert (verdict.outcome, Check.RAN in verdict.checked) == (Outcome.PASS, True)
    else:
        assert (verdict.kind, verdict.detail[: len(detail)]) == (Kind.WRONG_RESULT, detail)


@pytest.mark.parametrize(
    ("form", "edit", "outcome"),
    [("cfg", "s/= 7/= 8/", Outcome.FAIL), ("xir", "s/07000000/08000000/", Outcome.PASS)],
)
def test_only_cfg_promises_the_stores_before_unreachable(target, form, edit, outcome):
    module = parse(f"{HEAD}branch c, t, m\nt:\nout[0] = 7\nunreachable\nm:\nreturn")
    tested = target(f"input = '{form}'\noutput = '{form}'\ncommand = \"sed '{edit}'\"")
    assert tested.check(module).outcome is outcome


def test_a_language_that_leaves_endless_loops_undefined_is_not_given_one(target):
    tested = target("input = 'c'\noutput = 'cfg'\ncommand = 'cat'")
    assert tested.check(EIGHT_BLOCKS).outcome is Outcome.INVALID


def test_a_wrong_result_in_xir_has_a_reproducer(target, tmp_path):
    tested = target("input = 'xir'\noutput = 'xir'\ncommand = 'sed s/07000000/08000000/'")
    verdict = tested.check(RAW)
    assert verdict.kind is Kind.WRONG_RESULT
    done = run_reproducer(tested.reproducer(RAW, verdict), tmp_path / "shown")
    assert (done.returncode, verdict.detail in done.stdout) == (1, True)


def test_xir_is_run_from_another_input(target, tmp_path):
    (tmp_path / "fixed.xir").write_bytes(render_module(RAW, ".xir"))
    tested = target("input = 'll'\noutput = 'xir'\ncommand = 'cat {here}/fixed.xir'")
    assert tested.check(RAW).outcome is Outcome.PASS
    assert tested.check(parse(render(RAW).replace("7", "8"))).kind is Kind.WRONG_RESULT


def stand_in(target, flags=""):
    text = (EXAMPLES / "luisa.toml").read_text().replace("version = 2", "")
    script = f"{sys.executable} -S {EXAMPLES}/xir_restructurer.py {flags}"
    return target(text.replace("python3 -S {here}/xir_restructurer.py", script))


def test_the_stand_in_for_luisa_passes():
    tested = open_target(TargetSpec(str(EXAMPLES / "luisa.toml")))
    profiles = ("switches", "irreducible", "coroutines")
    for module in (EIGHT_BLOCKS, *(generate(1, 12, profile) for profile in profiles)):
        verdict = tested.check(module)
        assert (verdict.outcome, verdict.checked) == (Outcome.PASS, tuple(Check))


def test_the_loop_epoch_bug_shows_on_luisas_eight_blocks_and_not_on_its_control(target):
    tested = stand_in(target, "--loop-epoch-bug")
    captured = Capture(".xir", (XIR_SAMPLES / "eight-block-return.interchange.xir").read_bytes())
    for verdict in (tested.check(EIGHT_BLOCKS), tested.check_capture(captured)):
        assert verdict.signature == "a raw branch is left"
        assert verdict.detail.startswith("irreducible: 0, unstructured: 1, invalid construct: 0")
    control = load(BUILT_IN / "direct-continue-break" / "module.cfg")
    assert tested.check(control).outcome is Outcome.PASS

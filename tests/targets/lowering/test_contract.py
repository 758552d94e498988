"""Outputs that are written out here, each of which keeps the contract or breaks one rule of it."""

from dataclasses import replace

import pytest

from cfgcut.base.errors import Trouble
from cfgcut.compiler.emit.xir import emit_xir
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.settings import Schedule, Scheduler
from cfgcut.targets.lowering.runner import expect_scheduled
from cfgcut.targets.verdict import Kind, Outcome

SOURCE = parse("""cfg 2
input in[1]
output out[1]
var x: u32
var b: bool
entry:
  x = in[0]
  b = cast x
  suspend later
later:
  x = select b, 7, 9
  out[0] = x
  return
""")

CFG = """cfg 2
input in[1]
output out[1]
frame frame_4[4]
var token, x, word: u32
var b: bool
start:
  token = frame_4[0]
  index token, 0: entry, default: later
entry:
  x = in[0]
  x = and x, 1
  x = shl x, 5
  word = 0
  word = or word, x
  frame_4[2] = word
  frame_4[0] = 0xffffffff
  return
later:
  word = frame_4[2]
  word = shr word, 5
  b = cast word
  x = select b, 7, 9
  out[0] = x
  frame_4[0] = 0
  return
"""

LLVM = """@frame_bytes = global i32 24
@kept = global i32 0
define void @kernel(i32 %id, ptr %in, ptr %out, ptr %frame) {
  %local = alloca i32
  %place = getelementptr i8, ptr %frame, i32 8
  %token = load i32, ptr %frame
  switch i32 %token, label %later [ i32 0, label %entry ]
entry:
  %x = load i32, ptr %in
  %low = and i32 %x, 1
  %bit = shl i32 %low, 5
  %old = load i32, ptr %place
  %others = and i32 %old, -33
  %word = or i32 %others, %bit
  store i32 %word, ptr %place
  store i32 77, ptr %frame
  ret void
later:
  %back = load i32, ptr %place
  %shifted = lshr i32 %back, 5
  %b = trunc i32 %shifted to i1
  %result = select i1 %b, i32 7, i32 9
  store i32 %result, ptr %out
  store i32 0, ptr %frame
  ret void
}
"""


def edited(text, *edits):
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def judged(text, suffix, source=SOURCE):
    """Returns the verdict and the diagnosis. XIR is written from `.cfg` text."""
    if suffix == ".xir" and text.startswith("cfg"):
        text = emit_xir(parse(text))
    expected = expect_scheduled(source)
    return expected.verdict_on(text.encode(), suffix), expected.diagnosis_of(text.encode(), suffix)


RIGHT = {
    "plain": (),
    "copies an undefined word": ("word = 0\n", "word = frame_4[1]\nframe_4[3] = word\nword = 0\n"),
    "has a stage more": (
        *("0: entry,", "0: entry, 0xffffffff: idle,"),
        *("later:\n", "idle:\nframe_4[0] = 3\nreturn\nlater:\n"),
    ),
    "keeps a dead suspend": ("later:\n", "dead:\nsuspend later\nlater:\n"),
}


@pytest.mark.parametrize("suffix", [".cfg", ".xir"])
@pytest.mark.parametrize("edits", RIGHT.values(), ids=RIGHT)
def test_a_right_lowering_passes_under_every_scheduler(edits, suffix):
    source = replace(SOURCE, settings=Schedule(matrix=True, compact=True, pool=5).settings())
    verdict, diagnosis = judged(edited(CFG, *edits), suffix, source)
    assert (verdict.outcome, diagnosis) == (Outcome.PASS, "")


def test_a_frozen_word_may_be_masked():
    text = edited(CFG, "word = 0", "word = frame_4[2]\nword = freeze word\nword = and word, 7")
    assert judged(text, ".cfg")[0].outcome is Outcome.PASS


def test_in_xir_a_select_may_pass_over_an_undefined_word():
    text = edited(CFG, "word = 0", "word = frame_4[2]\nb = eq token, 0\nword = select b, 0, word")
    assert judged(text, ".xir")[0].outcome is Outcome.PASS
    assert judged(text, ".cfg")[0].kind is Kind.UNDEFINED_VALUE


@pytest.mark.parametrize("suffix", [".cfg", ".xir"])
def test_a_kernel_that_never_suspends_needs_no_frame(suffix):
    text = "cfg 2\noutput out[1]\na:\nout[0] = 5\nreturn"
    assert judged(text, suffix, parse(text))[0].outcome is Outcome.PASS
    assert judged(text.replace("5", "6"), suffix, parse(text))[0].kind is Kind.WRONG_RESULT


READ_BITS = "word 2 (byte 8), of which later stages read bits 0x00000020"
WRONG = {
    "builds on the fresh word": (
        ("word = 0", "word = frame_4[2]\nword = and word, 0xffffffdf"),
        (Kind.UNDEFINED_VALUE, "observes poison", f"left stale:\n  {READ_BITS}"),
    ),
    "builds on undef": (
        ("word = 0", "word = undef"),
        (Kind.UNDEFINED_VALUE, "observes poison", f"may skip that store:\n  {READ_BITS}"),
    ),
    "never clears its bit": (
        ("word = 0", "word = frame_4[2]"),
        (Kind.REPLAY_MISMATCH, "depends on those before", "word 2 (byte 8), bits 0x00000020"),
    ),
    "never saves": (
        ("frame_4[2] = word", ""),
        (Kind.WRONG_RESULT, "outputs differ", "changes the results:\n  word 2 (byte 8), bits 0x0"),
    ),
    "computes wrongly": (("7, 9", "7, 8"), (Kind.WRONG_RESULT, "outputs differ", "no field is")),
    "does not stop": (
        ("0xffffffff\n  return", "1\njump later"),
        (Kind.WRONG_RESULT, "runs on past a suspend", ""),
    ),
    "never ends": (("frame_4[0] = 0\n", ""), (Kind.WRONG_RESULT, "does not end", "")),
    "circles": (
        ("0xffffffff\n  return", "1\njump start2\nstart2:\njump start2"),
        (Kind.WRONG_RESULT, "does not end", ""),
    ),
    "loses its token": (("= 0xffffffff", "= undef"), (Kind.UNDEFINED_VALUE, "observes poison", "")),
    "still suspends": (
        ("0xffffffff\n  return", "1\nsuspend later"),
        (Kind.INVALID_OUTPUT, "still suspends", ""),
    ),
}


@pytest.mark.parametrize("suffix", [".cfg", ".xir"])
@pytest.mark.parametrize(("edits", "wanted"), WRONG.values(), ids=WRONG)
def test_a_wrong_lowering_fails(edits, wanted, suffix):
    verdict, diagnosis = judged(edited(CFG, *edits), suffix)
    kind, symptom, explanation = wanted
    assert verdict.kind is kind and symptom in verdict.signature
    assert explanation in diagnosis


NO_FRAME = "cfg 2\ninput in[1]\noutput out[1]\na:\nreturn"
BROKEN = [
    (".cfg", "", "invalid module"),
    (".cfg", NO_FRAME, "has no frame"),
    (".cfg", edited(CFG, "var token", "frame more[1]\nvar token"), "several frames"),
    (".cfg", edited(CFG, "out[1]", "out[2]"), "other buffers"),
    (".cfg", edited(CFG, "word = 0", "barrier"), "has a barrier"),
    (".xir", "", "invalid module"),
    (".xir", NO_FRAME, "has no frame"),
    (".xir", edited(CFG, "frame_4", "state"), "has no frame"),
    (".xir", edited(CFG, "frame_4", "frame_0"), "has no frame"),
    (".xir", edited(CFG, "var token", "input more[1]\nframe frame_9[9]\nvar token"), "arguments"),
    (".ll", "nonsense", "broken IR"),
    (".bc", "BC", "broken IR"),
    (".ll", "", "has no @kernel"),
    (".ll", edited(LLVM, "ptr %frame)", "ptr %frame, i32 %more)"), "has the wrong type"),
    (".ll", edited(LLVM, "@frame_bytes", "@size"), "has no frame"),
    (".ll", edited(LLVM, "global i32 24", "global i8 24"), "has no frame"),
    (".ll", edited(LLVM, "global i32 24", "global i32 0"), "has no frame"),
]


@pytest.mark.parametrize(("suffix", "text", "symptom"), BROKEN, ids=range(len(BROKEN)))
def test_an_output_that_is_no_stage_kernel_is_invalid_output(suffix, text, symptom):
    verdict, _ = judged(text, suffix)
    assert verdict.kind is Kind.INVALID_OUTPUT and symptom in verdict.signature


def test_in_xir_a_stage_may_not_reach_beyond_its_frame():
    verdict, _ = judged(emit_xir(parse(CFG)).replace("frame_4", "frame_2"), ".xir")
    assert verdict.kind is Kind.UNDEFINED_VALUE and "as an index" in verdict.detail


@pytest.mark.parametrize(
    "edits",
    [
        (),
        ("load i32, ptr %place\n  %others", "freeze i32 poison\n  %others"),
        ("%old, -33", "undef, -33"),
    ],
)
def test_in_llvm_a_fresh_word_may_be_masked_since_it_is_no_poison(edits):
    assert judged(edited(LLVM, *edits), ".ll")[0].outcome is Outcome.PASS


WRONG_LLVM = {
    "builds on poison": (("%old, -33", "poison, -33"), Kind.UNDEFINED_VALUE, READ_BITS),
    "never clears its bit": (
        ("%old, -33", "%old, -1"),
        Kind.REPLAY_MISMATCH,
        "word 2 (byte 8), bits 0x00000020",
    ),
    "saves undef": (("shl i32 %low, 5", "mul i32 undef, 3"), Kind.WRONG_RESULT, "should be"),
    "saves on its stack": (
        (
            *(
                "store i32 %word, ptr %place",
                "store i32 %word, ptr %local\nstore ptr %local, ptr %place",
            ),
            *(
                "%back = load i32, ptr %place",
                "%at = load ptr, ptr %place\n%back = load i32, ptr %at",
            ),
        ),
        Kind.UNDEFINED_VALUE,
        "loads in %local, which is gone",
    ),
    "saves in a global": (("ptr %place", "ptr @kept"), Kind.WRONG_RESULT, "scheduler graph"),
    "outgrows its frame": (("i32 24", "i32 8"), Kind.UNDEFINED_VALUE, "outside the frame"),
    "circles": (
        ("77, ptr %frame\n  ret void", "77, ptr %frame\nbr label %spin\nspin:\nbr label %spin"),
        Kind.WRONG_RESULT,
        "is still running",
    ),
}


@pytest.mark.parametrize(("edits", "kind", "words"), WRONG_LLVM.values(), ids=WRONG_LLVM)
def test_a_wrong_lowering_to_llvm_fails(edits, kind, words):
    verdict, diagnosis = judged(edited(LLVM, *edits), ".ll")
    assert verdict.kind is kind and words in verdict.detail + diagnosis


def test_what_the_interpreter_cannot_know_is_no_verdict():
    calls = edited(LLVM, "%x = load i32, ptr %in", "%x = call i32 @runtime()")
    with pytest.raises(Trouble, match="no definition of @runtime"):
        judged(calls + "declare i32 @runtime()", ".ll")
    verdict, _ = judged(edited(LLVM, "load i32, ptr %in", "ptrtoint ptr %in to i32"), ".ll")
    assert verdict.outcome is Outcome.INVALID and "cannot tell" in verdict.detail


def test_the_state_machine_gets_junk_too():
    source = replace(SOURCE, settings=Schedule(Scheduler.STATE_MACHINE).settings())
    text = edited(CFG, "word = 0", "word = frame_4[2]\nword = freeze word")
    assert judged(text, ".cfg", source)[0].kind is Kind.WRONG_RESULT


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("jump a", "does not end"),
        ("unreachable", "reaches `unreachable`"),
        ("out[0] = undef\nreturn", "undefined value"),
    ],
)
def test_a_coroutine_with_no_meaning_is_invalid(rest, cause):
    verdict = expect_scheduled(parse(f"cfg 2\noutput out[1]\na:\nsuspend b\nb:\n{rest}"))
    assert verdict.outcome is Outcome.INVALID and cause in verdict.detail

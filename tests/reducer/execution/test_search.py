"""When the modules are said to do the same, and what is said not to have been compared."""

import pytest

from cfgcut.reducer.meaning import search

UPLOAD = """\
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
define i1 @upload(ptr %dst, ptr %src, i64 %n, i32 %k) {
  call void @llvm.memcpy.p0.p0.i64(ptr %dst, ptr %src, i64 %n, i1 false)
  %r = icmp slt i32 %k, 40
  ret i1 %r
}
"""
AROUND = """\
@count = internal global i32 0
declare float @llvm.sin.f32(float)
declare void @llvm.nvvm.barrier0()
declare void @free(ptr)
"""


def module(body, result="i32"):
    lines = body.replace(" | ", "\n")
    return f"{AROUND}define {result} @f(i32 %x, ptr %p) {{\n{lines}\n}}\n"


def test_a_long_copy_does_not_use_up_the_search(verdict):
    assert verdict(UPLOAD, "sed 's/icmp slt/icmp sle/' {}").kind == "blamed"


def test_one_judged_input_is_enough_only_for_a_function_that_takes_nothing(verdict, monkeypatch):
    monkeypatch.setattr(search, "_SEARCH_STEPS", 1)
    found = verdict(module("ret i32 %x"), "cat")
    assert found.kind == "undecided" and "on only 1 of 1 input, and needs 16" in found.said
    assert verdict("define i32 @f() {\nret i32 1\n}", "cat").kind == "same"


def test_endless_inputs_do_not_use_up_the_search(verdict, monkeypatch):
    monkeypatch.setattr(search, "_SEARCH_STEPS", 800_000)
    text = module(
        "%c = trunc i32 %x to i1 | br label %a | a: | br i1 %c, label %a, label %b | b: | ret i32 0"
    )
    assert verdict(text, "cat").kind == "same"


def test_an_early_return_does_not_speak_for_the_rest_of_a_function(verdict):
    rest = "".join(f"b{k}: | br label %b{k + 1} | " for k in range(8))
    text = module(
        "%c = trunc i32 %x to i1 | br i1 %c, label %early, label %body | early: | ret i32 0 | "
        f'body: | call void asm "nop", ""() | br label %b0 | {rest}b8: | ret i32 1'
    )
    found = verdict(text, "cat")
    assert found.kind == "undecided" and "10 more lie behind" in found.said
    assert "cannot execute inline assembly" in found.said


SINE = "%f = sitofp i32 %x to float | %s = call float @llvm.sin.f32(float %f)"


@pytest.mark.parametrize(
    ("text", "script", "said"),
    [
        (module(f"{SINE} | ret float %s", "float"), "s/float %s$/float %f/", "LLVM leaves open"),
        (
            module(f"{SINE} | %b = bitcast float %s to i32 | %r = xor i32 %b, 1 | ret i32 %r"),
            "s/xor i32 %b, 1/xor i32 %b, 2/",
            "LLVM leaves open",
        ),
        (
            module("ret i32 %x"),
            "s/ret i32 %x/%r = ptrtoint ptr %p to i32 ret i32 %r/",
            "the value returned is unknown",
        ),
        (module("call void @free(ptr %p) | ret i32 %x"), "/^call/d", "does not free <argument 2>"),
        (
            module("store volatile i32 1, ptr %p | store volatile i32 2, ptr %p | ret i32 0"),
            "s/volatile i32 1/volatile i32 3/",
            "different values in a volatile access",
        ),
        (module("call void @llvm.nvvm.barrier0() | ret i32 0"), "/^call.*barrier/d", "barriers"),
        (module("%v = load volatile i32, ptr %p | ret i32 0"), "/volatile/d", "volatile accesses"),
    ],
)
def test_a_change_that_cannot_be_judged_is_not_called_the_same(verdict, text, script, said):
    found = verdict(text, f"sed '{script}' {{}}")
    assert found.kind == "undecided" and said in found.said


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (f"{SINE} | store float %s, ptr %p", "what is left in <argument 2> on "),
        ("br i1 true, label %a, label %b | b: | br label %a | a:", "1 block that no judged input"),
        ("call void @llvm.nvvm.barrier0()", "what other threads see at a barrier"),
        (
            "call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 true)",
            "volatile accesses, since a volatile copy",
        ),
        ("store i32 %x, ptr @count", "what is left in internal variables"),
    ],
)
def test_an_agreement_says_what_was_not_compared(verdict, body, said):
    found = verdict(module(f"{body} | ret i32 %x"), "cat")
    assert found.kind == "same" and found.said.count("not compared: ") == 1
    assert f"not compared: {said}" in found.said


def test_a_dropped_call_to_a_function_that_only_writes_is_found(verdict):
    declaration = "declare void @set(i32) memory(inaccessiblemem: write)\n"
    text = declaration + module("call void @set(i32 %x) | ret i32 0")
    assert verdict(text, "sed '/^call/d' {}").kind == "blamed"


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("sh -c 'kill -SEGV $$' {}", "give it as --run"),
        ("no-such-compiler {} | cat", "prints nothing"),
        ("grep -c . {}", "must print LLVM IR"),
        ("sed 's/@f(i32/@f(i64/' {}", "has changed the type of @f"),
    ],
)
def test_a_compiler_that_gives_no_module_is_not_said_to_do_the_same(verdict, command, said):
    found = verdict(module("ret i32 0"), command)
    assert found.kind == "undecided" and said in found.said

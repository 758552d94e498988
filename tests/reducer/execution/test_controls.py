"""The control runs let a real difference through, and stop one that only cfgcut sees."""

import subprocess

import pytest

from cfgcut.reducer.execution import controls, integers, steps
from cfgcut.reducer.execution.controls import Controls
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.reduction import reduce
from cfgcut.reducer.running.session import Session
from support import SAMPLES, needs

AROUND = """\
%pair = type { i8, i64 }
@g = global i32 0
@outside = external global [4 x i16]
@own = thread_local global i32 0
@format = private constant [4 x i8] c"%d\\0A\\00"
declare void @note(i32)
declare void @other(i32)
declare void @_Z4notei(i32)
declare void @reads(ptr)
declare void @many(i32, ...)
declare fastcc signext i8 @odd(ptr byval(%pair), <2 x float>)
declare i32 @hash(i32) memory(none)
declare void @stop(i32) noreturn
declare void @wide(x86_fp80)
declare i32 @printf(ptr, ...)
declare ptr @_Znwm(i64)
declare void @llvm.trap()
declare ptr @llvm.threadlocal.address.p0(ptr)
"""
ADD_TO_SUB = "sed 's/= add /= sub /' {}"


def module(body, result="void"):
    lines = body.replace(" | ", "\n")
    last = "" if "ret " in lines or lines.endswith("unreachable") else "ret void"
    head = f"define {result} @f(i32 %x, ptr %p)"
    return f"{AROUND}{head} {{\n%v = add i32 %x, 3\n{lines}\n{last}\n}}\n"


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("ret i32 %v", "i32"),
        ("%r = sitofp i32 %v to half | ret half %r", "half"),
        ("%r = insertelement <2 x i32> poison, i32 %v, i32 1 | ret <2 x i32> %r", "<2 x i32>"),
        ("%r = insertvalue {i8, i32} undef, i32 %v, 1 | ret {i8, i32} %r", "{i8, i32}"),
        ("%r = getelementptr i8, ptr %p, i32 %v | ret ptr %r", "ptr"),
        ("%w = sext i32 %v to i128 | %r = sdiv i128 %w, 3 | ret i128 %r", "i128"),
        ("store i32 %v, ptr @g", "void"),
        ("%q = load ptr, ptr %p | store i32 %v, ptr %q", "void"),
        ("%q = getelementptr i8, ptr %p, i32 %v | store ptr %q, ptr %p", "void"),
        ("%q = call ptr @llvm.threadlocal.address.p0(ptr @own) | store i32 %v, ptr %q", "void"),
        ("%o = load i32, ptr @outside, align 2 | %r = xor i32 %o, %v | ret i32 %r", "i32"),
        ("call void @note(i32 %v)", "void"),
        ("call void (i32, ...) @many(i32 1, double 2.0, i32 %v)", "void"),
        ("%a = alloca i32 | store i32 %v, ptr %a | call void @reads(ptr %a)", "void"),
        (
            "%c = call fastcc signext i8 @odd(ptr byval(%pair) %p, <2 x float> zeroinitializer) | "
            "%w = sext i8 %c to i32 | %r = xor i32 %w, %v | ret i32 %r",
            "i32",
        ),
        ("%r = call i32 @hash(i32 %v) | ret i32 %r", "i32"),
        ("call void @stop(i32 %v) | unreachable", "void"),
        ("call i32 (ptr, ...) @printf(ptr @format, i32 %v)", "void"),
        ("%q = call ptr @_Znwm(i64 4) | store i32 %v, ptr %q | call void @reads(ptr %q)", "void"),
        (
            "%c = icmp ult i32 %v, 9 | br i1 %c, label %a, label %b | "
            "a: | call void @llvm.trap() | unreachable | b: | ret void",
            "void",
        ),
    ],
)
def test_each_kind_of_wrong_value_shows_natively(verdict, body, result):
    # The host's layout, without which a `%pair` would have another size there.
    found = verdict('target datalayout = "e-i64:64-i128:128"\n' + module(body, result), ADD_TO_SUB)
    assert (found.kind, found.said) == ("blamed", "")


def test_a_program_with_its_own_main_runs_natively(verdict):
    text = module("ret i32 %v", "i32").replace("@f(", "@main(")
    assert verdict(text, ADD_TO_SUB)[:2] == ("blamed", "")


def test_a_module_for_a_gpu_is_blamed_without_a_native_run_and_says_so(verdict):
    found = verdict('target triple = "nvptx64"\n' + module("store i32 %v, ptr %p"), ADD_TO_SUB)
    assert (
        found.kind == "blamed" and "not confirmed natively: the module is for nvptx64" in found.said
    )


@pytest.mark.parametrize(
    ("callee", "script"),
    [
        ("note", "/call void @note/d"),
        ("note", "/call.*note(/d"),
        ("note", "s/call void @note/call void @other/"),
        ("_Z4notei", "/call.*_Z4notei/d"),
    ],
)
def test_a_command_that_picks_calls_by_name_is_still_blamed(verdict, callee, script):
    assert verdict(module(f"call void @{callee}(i32 %v)"), f"sed '{script}' {{}}").kind == "blamed"


KNOWS_HASH = "s/call i32 @hash(i32 %v)/mul i32 %v, %v/"


def test_a_compiler_that_knows_a_function_of_its_own_is_not_blamed(verdict):
    found = verdict(
        module("%r = call i32 @hash(i32 %v) | ret i32 %r", "i32"), f"sed '{KNOWS_HASH}'"
    )
    assert found.kind == "undecided" and "may know what they do: @hash" in found.said


def test_a_false_difference_does_not_hide_a_real_one(verdict):
    text = module("%r = call i32 @hash(i32 %v) | store i32 %v, ptr @g | ret i32 %r", "i32")
    found = verdict(text, f"sed -e '{KNOWS_HASH}' -e 's/store i32 %v/store i32 %x/'")
    assert found.kind == "blamed" and "so they are renamed" in found.said
    assert "left in @g" in str(found.judge.witness(found.document))


def test_a_reduction_does_not_slide_into_a_false_difference(verdict):
    """With its store gone, the module would still differ, in what the compiler knows of @hash."""
    text = module("%r = call i32 @hash(i32 %v) | call void @note(i32 %r) | ret i32 %v", "i32")
    found = verdict(text, f"sed -e '{KNOWS_HASH}' -e 's/ret i32 %v/ret i32 %x/'")
    assert found.kind == "blamed" and "renamed" not in found.said
    slid = found.document.render().replace(b"ret i32 %v", b"ret i32 0")
    assert not found.judge(parse_document(slid, "in.ll"))
    assert b"ret i32 %v" in reduce(found.document, found.judge).best.render()


def test_a_candidate_that_makes_an_unchecked_promise_is_refused(verdict):
    found = verdict(module("ret i32 %v", "i32"), ADD_TO_SUB)
    promising = found.document.render().replace(b"ptr %p)", b"ptr %p) norecurse")
    assert found.judge(found.document) and not found.judge(parse_document(promising, "in.ll"))


def misread(monkeypatch, op):
    """Plants a bug in the interpreter, which then takes one operation for `and`."""
    right = integers.binary
    monkeypatch.setattr(
        integers, "binary", lambda name, *rest: right(name.replace(op, "and"), *rest)
    )


@pytest.mark.parametrize(
    ("op", "said"),
    [("add", "the module itself does not do what"), ("sub", "do not show the difference")],
)
def test_a_bug_in_the_interpreter_is_caught_by_the_native_run(verdict, monkeypatch, op, said):
    text, sound = module("ret i32 %v", "i32"), "sed 's/add i32 %x, 3/sub i32 %x, -3/' {}"
    assert verdict(text, sound).kind == "same"
    misread(monkeypatch, op)
    found = verdict(text, sound)
    assert found.kind == "undecided" and said in found.said


def test_a_reduction_that_slides_into_a_bug_in_the_interpreter_goes_back(verdict, monkeypatch):
    """The call's argument is wrong, and the stored values only seem so."""
    stores = "store i32 %r, ptr @g | store i32 %r, ptr %p"
    text = module(f"%r = mul i32 %x, 2 | {stores} | call void @note(i32 %v) | {stores}")
    misread(monkeypatch, "shl")
    found = verdict(
        text, "sed -e 's/= mul i32 \\(.*\\), 2/= shl i32 \\1, 1/' -e 's/= add /= sub /'"
    )
    accepted, notices = [], []
    session = Session(found.judge, save=accepted.append, notify=notices.append)
    result = session.reduce(found.document)
    assert any(b"= add" not in each.render() for each in accepted), "it did not slide"
    assert b"= add" in result.best.render() and b"= mul" not in result.best.render()
    assert result.minimal and notices == []


@needs("opt-22")
def test_a_default_that_the_interpreter_gets_wrong_is_caught_by_the_reprint(verdict, monkeypatch):
    right = steps._alignment
    monkeypatch.setattr(steps, "_alignment", lambda s, usual: right(s, max(usual, 4)))
    found = verdict((SAMPLES / "sound" / "alloca-align.ll").read_text(), "opt-22 -S {}")
    assert found.kind == "undecided" and "differs from itself" in found.said


def test_a_module_that_llvm_refuses_blames_nobody(verdict):
    text = module("ret i32 %v | dead: | %w = phi i32 [0, %dead] | ret i32 %w", "i32")
    found = verdict(text, ADD_TO_SUB)
    assert found.kind == "undecided" and "LLVM does not accept the module" in found.said


@needs("opt-14")
def test_the_commands_own_opt_reprints_what_llvmlite_cannot_read(verdict):
    text = """\
@g = global i32 0
@old = global i1 icmp eq (i32* @g, i32* inttoptr (i64 8 to i32*))
define i32 @f(i32 %x) {
  %v = add i32 %x, 3
  ret i32 %v
}
"""
    assert controls._reprinted(text)[0] is None
    assert verdict(text, "opt-14 -S {} | sed 's/= add /= sub /'").kind == "blamed"


@needs("opt-14", "llvm-as-14", "llvm-dis-14")
def test_the_controls_give_an_old_compiler_bitcode_of_its_own_version(verdict):
    text = """\
declare void @note(i32)
define void @f(i32 %x) norecurse {
  %v = add i32 %x, 3
  call void @note(i32 %v)
  ret void
}
"""
    bitcode = subprocess.check_output(["llvm-as-14"], input=text.encode())
    assert verdict(bitcode, "opt-14 -S {} | sed 's/= add /= sub /'").kind == "blamed"


def test_a_compiler_that_fails_on_the_renamed_module_is_not_blamed(verdict):
    found = verdict(module("call void @note(i32 %v)"), ADD_TO_SUB)
    witness = found.judge.witness(found.document).witness
    assert "renamed" in Controls(lambda text: None, lambda text: None).run(witness).objection


@needs("opt-22", "lli-22")
def test_the_reproducer_needs_no_timeout_program_and_fails_until_the_fix(verdict, tmp_path):
    passes = "lower-switch,mergereturn,fix-irreducible,unify-loop-exits,structurizecfg"
    found = verdict((SAMPLES / "hoisted.ll").read_text(), f"opt-22 -S -passes={passes} {{}}")
    facts = found.judge.facts(found.document)
    for name, data in facts["reproducer_files"]:
        (tmp_path / name).write_bytes(data)

    def status(command):
        return subprocess.run(command, shell=True, cwd=tmp_path, check=False).returncode

    command = facts["reproducer_command"]
    assert "timeout" not in command and facts["test_input"] == "in.ll"
    assert (status(command), status(command.replace(passes, "dce"))) == (1, 0)

"""Bugs that show only on particular inputs, or only in particular effects, are found."""

import json

import pytest

from cfgcut.reducer.execution.meaning import LlvmMeaning
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.meaning.given import GivenInput
from support import SAMPLES, needs

O2 = "opt-22 -O2 -S {}"
AROUND = """\
@yes = private unnamed_addr constant [4 x i8] c"yes\\00"
@no = private unnamed_addr constant [4 x i8] c"no!\\00"
declare ptr @malloc(i64)
declare void @free(ptr)
declare void @get(ptr)
declare void @look(ptr readonly)
declare i32 @strcmp(ptr, ptr)
"""


def module(body, result="i32"):
    lines = body.replace(" | ", "\n")
    return f"{AROUND}define {result} @f(i32 %x, ptr %p, ptr %q) {{\n{lines}\n}}\n"


def sample(name):
    return (SAMPLES / "miscompile" / f"{name}.ll").read_text()


@needs("opt-22")
@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("few-inputs-upload", f"{O2} | sed 's/icmp slt/icmp sle/'"),
        ("out-parameter-sret", f"{O2} | sed 's/add i32/sub i32/'"),
        ("begin-end-sum", f"{O2} | sed 's/add i32/sub i32/'"),
        ("aliasing-arguments", f"{O2} | sed 's/ret i32 %v/ret i32 1/'"),
        ("freeze-dropped", "sed 's/freeze i32 %s/add i32 %s, 0/' {}"),
        ("heap-result", "sed 's/add i32 %x, 1/add i32 %x, 2/' {}"),
        ("undeclared-intrinsic-umin", f"{O2} | sed s/umin/umax/"),
    ],
)
def test_a_planted_bug_is_confirmed_and_a_sound_compiler_is_not_blamed(verdict, name, command):
    found = verdict(sample(name), command)
    assert found.kind == "blamed" and "not confirmed" not in found.said
    assert verdict(sample(name), O2).kind == "same"


V = "%v = add i32 %x, 3"
DISTANCE = "%a = ptrtoint ptr %p to i64 | %b = ptrtoint ptr %q to i64 | %d = sub i64 %b, %a"
WALK = (
    "top: | br label %h | h: | %n = phi ptr [%p, %top], [%m, %go] | "
    "%s = phi i32 [0, %top], [%t, %go] | %c = {} | br i1 %c, label %out, label %go | "
    "go: | %m = {} | %t = add i32 %s, 3 | br label %h | out: | ret i32 %s"
)
CASES = {
    "a count of elements": f"{DISTANCE} | %n = sdiv exact i64 %d, 24 | %t = trunc i64 %n to i32 | "
    "%v = add i32 %t, 3 | ret i32 %v",
    "a range of odd elements": WALK.format("icmp eq ptr %n, %q", "getelementptr i8, ptr %n, i64 7"),
    "an ordered range": WALK.format("icmp uge ptr %n, %q", "getelementptr i32, ptr %n, i64 1"),
    "a list": WALK.format("icmp eq ptr %n, null", "load ptr, ptr %n"),
    "a null argument": f"{V} | %c = icmp eq ptr %p, null | %r = select i1 %c, i32 %v, i32 0 | "
    "ret i32 %r",
    "a header": "%h = getelementptr inbounds i32, ptr %p, i64 -2 | %w = load i32, ptr %h | "
    "%v = add i32 %w, 3 | ret i32 %v",
    "a copied pointer": "%a = alloca ptr | "
    "call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %p, i64 8, i1 false) | "
    f"%to = load ptr, ptr %a | {V} | store i32 %v, ptr %to | ret i32 0",
    "an out-parameter": "%a = alloca i32 | call void @get(ptr %a) | %w = load i32, ptr %a | "
    "%v = add i32 %w, %w | ret i32 %v",
    "what a callee sees": f"{V} | store i32 %v, ptr %p | call void @look(ptr %p) | "
    "store i32 0, ptr %p | ret i32 0",
    "a callback": f"{V} | %r = call i32 %p(i32 %v) | ret i32 %r",
    "a freed argument": f"{V} | call void @free(ptr %p) | ret i32 %v",
    "a block behind a block": f"{V} | %a = call ptr @malloc(i64 8) | "
    "%b = call ptr @malloc(i64 4) | store i32 %v, ptr %b | store ptr %b, ptr %a | "
    "store ptr %a, ptr %p | ret i32 0",
    "the order of strings": f"{V} | %o = call i32 @strcmp(ptr %p, ptr %q) | "
    "%c = icmp sgt i32 %o, 0 | %r = select i1 %c, i32 %v, i32 0 | ret i32 %r",
}


@pytest.mark.parametrize("body", CASES.values(), ids=list(CASES))
def test_a_wrong_value_is_reached_and_shows_natively(verdict, body):
    assert verdict(module(body), "sed 's/= add i32/= sub i32/' {}")[:2] == ("blamed", "")


def test_a_store_that_is_forwarded_over_a_call_is_found(verdict):
    text = module(
        "%a = alloca i32 | store i32 7, ptr %a | call void @get(ptr %a) | "
        "%v = load i32, ptr %a | ret i32 %v"
    )
    forwards = "sed 's/ret i32 %v/ret i32 7/' {}"
    assert verdict(text, forwards)[:2] == ("blamed", "")
    assert verdict(text.replace("@get(ptr %a)", "@look(ptr %a)"), forwards).kind == "same"


def test_a_pointer_to_another_constant_is_found(verdict):
    text = module("ret ptr @yes", "ptr")
    assert verdict(text, "sed 's/ret ptr @yes/ret ptr @no/' {}")[:2] == ("blamed", "")
    assert verdict(text, "sed 's/@yes/@other/' {}").kind != "blamed"


def test_a_freeze_that_is_dropped_before_a_branch_is_found(verdict):
    text = module(
        "%s = shl i32 1, %x | %z = freeze i32 %s | %c = icmp eq i32 %z, 4 | "
        "br i1 %c, label %a, label %b | a: | ret i32 1 | b: | ret i32 2"
    )
    drops = "sed 's/freeze i32 %s/add i32 %s, 0/' {}"
    assert verdict(text, drops).kind == "blamed"
    # If one way is undefined, a compiler may take that one.
    assert verdict(text.replace("ret i32 1", "unreachable"), drops).kind == "same"


@needs("opt-22")
@pytest.mark.parametrize(
    "promise",
    [
        ("ptr %a, ptr %b", "ptr noalias %a, ptr %b"),
        ("ptr %a, ptr %b", "ptr %a, ptr noalias %b"),
        ("2, ptr %b", "2, ptr %b, !noalias !0"),
    ],
)
def test_pointers_share_no_buffer_where_the_module_says_that_they_do_not(verdict, promise):
    text = sample("aliasing-arguments").replace(*promise)
    text = text.replace("load i32, ptr %a", "load i32, ptr %a, !alias.scope !0")
    assert verdict(text + "!0 = !{!1}\n!1 = !{!1, !2}\n!2 = !{!2}\n", O2).kind == "same"


@needs("opt-22")
def test_a_library_function_that_only_reads_is_not_taken_to_write(verdict):
    text = 'target triple = "x86_64-pc-linux-gnu"\ndeclare i32 @atoi(ptr)\n' + module(
        "%a = alloca i32 | store i32 49, ptr %a | call i32 @atoi(ptr %a) | "
        "%v = load i32, ptr %a | ret i32 %v"
    )
    assert verdict(text, O2).kind != "blamed"


def test_each_case_of_a_long_switch_is_tried_with_either_sign(verdict):
    cases = range(300)
    table = " ".join(f"i32 {7 * k + 1000}, label %c{k}" for k in cases)
    blocks = "\n".join(f"c{k}:\n%r{k} = sdiv i32 %y, {k + 2}\nret i32 %r{k}" for k in cases)
    text = f"define i32 @f(i32 %x, i32 %y) {{\nswitch i32 %x, label %no [{table}]\n"
    text += f"{blocks}\nno:\nret i32 0\n}}"
    assert verdict(text, "sed 's/%r299 = sdiv/%r299 = udiv/' {}").kind == "blamed"


def test_an_input_is_not_repeated(verdict):
    assert "on 1 input" in verdict(sample("slow-fill-loop"), "cat").said
    assert "on 2 inputs" in verdict("define i1 @f(i1 %c) {\nret i1 %c\n}", "cat").said


def test_a_call_of_strcmp_alone_gets_a_verdict(verdict):
    text = module("%r = call i32 @strcmp(ptr %p, ptr %q) | ret i32 %r")
    assert verdict(text, "cat").kind == "same"
    assert verdict(text, "sed 's/(ptr %p, ptr %q) *$/(ptr %q, ptr %p)/' {}").kind == "blamed"


def test_an_input_that_was_adapted_can_be_spelled_out_and_given_again():
    meaning = LlvmMeaning(parse_document(sample("begin-end-sum").encode(), "in.ll"))
    runs = [meaning.run(GivenInput(seed), 1000) for seed in range(16)]
    assert len({run.value for run in runs}) > 4
    for run in runs:
        given = meaning.input_of(run)
        json.dumps(given.as_json())
        assert meaning.run(given, 1000).value == run.value

"""Forms that LLVM takes but seldom prints, and forms that only a later LLVM knows."""

import re
import subprocess
from pathlib import Path
from random import Random

import pytest

from cfgcut.reducer.edits import Aspect, Simplify
from cfgcut.reducer.errors import FormatError
from cfgcut.reducer.formats.llvm.writer import code_of
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.reduction import reduce
from support import needs

MODULES = {
    "spaced attributes": """
define void @keep(ptr dereferenceable (4) align(4) %p) #0 { ret void }
attributes #0 = { memory (none) "key" = "value" alignstack = 8 }
""",
    "alias chain": """
%fn = type void (i8)
@near = alias %fn, ptr @real
@far = alias %fn, ptr @near
define void @real(i8 %x) { ret void }
define void @keep() { call void @far(i8 1) ret void }
""",
    "escaped slot": """
declare void @llvm.localescape(...)
declare ptr @llvm.localrecover(ptr, ptr, i32)
define void @outer() {
  %a = alloca i8
  call void (...) @llvm.localescape(ptr %a)
  ret void
}
define ptr @keep(ptr %frame) {
  %a = call ptr @llvm.localrecover(ptr @outer, ptr %frame, i32 0)
  ret ptr %a
}
""",
    "summary": """
define void @gone() { ret void }
define void @keep() { ret void }
^0 = module: (path: "m.o", hash: (0, 0, 0, 0, 0))
^1 = gv: (name: "gone")
^2 = gv: (name: "keep")
""",
    "no spaces": """
%pair=type{i8,<2 x i8>}@g=global%pair{i8 1,<2 x i8>zeroinitializer}
define<2 x i8>@keep(ptr%p,i8%k){%x=load i8,ptr%p%y=add i8%x,%k%a=alloca%pair
store i8%y,ptr%a%w=load%pair,ptr@g%v=extractvalue%pair%w,1 ret<2 x i8>%v}
""",
    "unnamed values": """
declare i32 @handler(...) declare void @may_throw() @g = global
i32 0
define void @keep(ptr %p) personality ptr @handler {
a: load ptr addrspace(1), ptr %p atomicrmw add ptr @g, i32 1 seq_cst
  icmp
  eq i32 %1, 0
  invoke void @may_throw() to label %d unwind label %b
b: catchswitch within none [label %c] unwind to caller
c: catchpad within %3 []
  catchret from %4 to label %d
d: ret void } define void @other() { ret void }
""",
}


def single_edits(text):
    document = parse_document(text.encode(), "x.ll")
    assert document.render().decode() == text
    edits = [Simplify(aspect, (part,)) for aspect in Aspect for part in document.parts(aspect)]
    candidates = [each.render().decode() for each in filter(None, map(document.apply, edits))]
    assert set(candidates) - {text}, "no edit changed the module"
    return candidates


@needs("opt-22")
@pytest.mark.parametrize("name", MODULES)
def test_no_candidate_is_invalid(name):
    for text in {MODULES[name], *single_edits(MODULES[name])}:
        command = ["opt-22", "-passes=verify", "-disable-output"]
        assert subprocess.run(command, input=text.encode(), check=False).returncode == 0, text


def test_a_summary_pins_nothing():
    best = reduce(parse_document(MODULES["summary"].encode()), lambda c: b"@keep" in c.render())
    assert not re.search(rb"gone|\^", best.best.render())


@pytest.mark.parametrize(
    ("attribute", "can_go"),
    [("dead_on_return(4)", True), ("noalias (4)", True), ("novel(readonly, 4)", False)],
)
def test_an_attribute_goes_or_stays_whole(attribute, can_go):
    texts = single_edits(f"define void @f(ptr {attribute} %p) {{\nload i8, ptr %p\nret void }}")
    assert all(attribute in text or "4" not in text for text in texts)
    assert any("@f(ptr %p)" in text for text in texts) == can_go


@pytest.mark.parametrize("type_", ["b16", "novel"])
def test_a_value_keeps_a_type_of_a_later_llvm(type_):
    module = f"""define {type_} @f(ptr %p) {{
    a: %x = load {type_}, ptr %p
       br label %b
    b: %y = phi {type_} [ %x, %a ]
       store {type_} %y, ptr %p
       ret {type_} %y
    }}"""
    for text in single_edits(module):
        assert not re.search(rf"ptr %[xy]|{type_} (%p|null)", text)
        assert ("ret void" in text) == ("define void" in text)


def test_a_dump_of_one_function_gets_a_hint():
    with pytest.raises(FormatError, match=r"no type %Pair.*-print-module-scope"):
        parse_document(b"define void @f() {\n  %p = alloca %Pair\n  ret void\n}\n")


def test_module_flags_go_one_by_one():
    text = b"""define void @f() { ret void }
!llvm.module.flags = !{!0, !1, !2}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = !{i32 1, !"two", i32 1}
!2 = !{i32 1, !"three", i32 1}
"""
    best = reduce(parse_document(text), lambda candidate: b"two" in candidate.render()).best
    assert re.findall(rb"!\{.*", best.render()) == [b"!{!0}", b'!{i32 1, !"two", i32 1}']


def test_a_list_of_debug_types_shrinks_to_the_one_needed():
    types = range(10, 50)
    text = f"""!llvm.dbg.cu = !{{!0}}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, retainedTypes: !2)
!1 = !DIFile(filename: "x", directory: "")
!2 = !{{{", ".join(f"!{k}" for k in types)}}}
""" + "".join(f'!{k} = !DIBasicType(name: "t{k}")\n' for k in types)
    best = reduce(parse_document(text.encode(), "x.ll"), lambda c: b"t33" in c.render()).best
    assert best.render().endswith(b'!2 = !{!3}\n!3 = !DIBasicType(name: "t33")\n')


@pytest.mark.parametrize(
    ("type_", "start", "carried", "use"),
    [
        (
            "token",
            "@llvm.experimental.convergence.entry()",
            'call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %a) ]',
            '@use() [ "convergencectrl"(token %b) ]',
        ),
        (
            "x86_amx",
            "@llvm.x86.tilezero.internal(i16 1, i16 4)",
            "phi x86_amx [ %a, %entry ], [ %b, %loop ]",
            "@llvm.x86.tilestored64.internal(i16 1, i16 4, ptr null, i64 4, x86_amx %b)",
        ),
    ],
)
def test_a_value_of_a_type_without_constants_keeps_no_loop(type_, start, carried, use):
    text = f"""declare void @use() convergent
define void @f(i1 %c) convergent {{
entry: %a = call {type_} {start}
  br label %loop
loop: %b = {carried}
  call void {use}
  br i1 %c, label %loop, label %exit
exit: ret void
}}"""
    call = f"call void {use.partition('(')[0]}".encode()
    assert reduce(parse_document(text.encode()), lambda c: call in c.render()).after.blocks == 1


@pytest.mark.parametrize("seed", range(4))
def test_any_spacing_between_tokens_gives_the_same_module(seed):
    def rewritten(text):
        document = parse_document(text.encode(), "x.ll")
        names = document.apply(Simplify(Aspect.NAMES, ("locals",)))
        return [re.sub(r"\s", "", code_of(f)) for f in names.program.functions]

    rng, text = Random(seed), Path(__file__).with_name("features.ll").read_text()
    head, _, rest = text.partition("declare")
    spaces = ["\n", " ", "\t", "\n\n  ", " ; a comment\n"]
    respaced = re.sub(
        r'"[^"]*"|\s+', lambda m: rng.choice(spaces) if m[0].isspace() else m[0], rest
    )
    assert rewritten(f"{head}declare{respaced}") == rewritten(text)


def test_an_attribute_that_a_calling_convention_needs_stays():
    text = """declare void @llvm.amdgcn.cs.chain(ptr, i32, i32, i32, i32, ...)
define amdgpu_cs_chain void @f(i32 inreg noundef %s, ptr inreg %next) {
  call void (ptr, i32, i32, i32, i32, ...) @llvm.amdgcn.cs.chain(
    ptr %next, i32 -1, i32 inreg %s, i32 0, i32 0)
  unreachable
}"""
    document = parse_document(text.encode(), "x.ll")
    plain = document.apply(Simplify(Aspect.ATTRIBUTES, tuple(document.parts(Aspect.ATTRIBUTES))))
    assert plain.render().count(b"inreg") == 3 and b"noundef" not in plain.render()

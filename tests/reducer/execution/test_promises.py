"""Each attribute, flag and kind of metadata of LLVM 22 either stays for a reason, or is removed."""

import pytest

from cfgcut.reducer.execution.promises import without_unchecked
from cfgcut.reducer.formats.llvm.library import objection as verifier

ON_A_PARAMETER = """\
define void @g(%s %%p) {
  ret void
}
define void @f() {
  ret void
}
"""
ON_A_FUNCTION = """\
define ptr @g(i64 %%n) %s {
  ret ptr null
}
define void @f() {
  ret void
}
"""
IN_A_GROUP = ON_A_FUNCTION % "#0" + "attributes #0 = { cold %s }\n"
IN_A_GROUP = IN_A_GROUP.replace("%n", "%%n")
ON_A_LOAD = """\
define void @f(ptr %%p) {
  %%v = load ptr, ptr %%p, align 8%s
  ret void
}
!0 = !{}
"""
IN_A_LOOP = """\
define void @f() {
  br label %%loop
loop:
  br label %%loop, !llvm.loop !0
}
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.%s"}
"""


def plain(text):
    result, gone = without_unchecked(text, "@f")
    assert without_unchecked(result, "@f") == (result, [])
    return result, gone


def listed(text):
    return [each.strip() for each in text.split("|")]


@pytest.mark.parametrize(
    "attribute",
    listed(
        "allocalign | allocptr | captures(none) | captures(address, ret: provenance) | "
        "nocapture | dead_on_return | dead_on_unwind | initializes((0, 4), (8, 12)) | noalias | "
        "nofree | nofpclass(nan inf) | readnone | readonly | returned | writable | writeonly | "
        '"a"="b c" | of_a_later_version | of_a_later_version(noundef, 4)'
    ),
)
def test_a_promise_about_a_parameter_goes(attribute):
    result, gone = plain(ON_A_PARAMETER % f"ptr nonnull {attribute} noundef")
    assert result == ON_A_PARAMETER % "ptr nonnull noundef" and len(gone) == 1


@pytest.mark.parametrize(
    "parameter",
    listed(
        "ptr align 8 | ptr align(8) | ptr byval({ i8, [2 x i32] }) | ptr byref(i32) | "
        "ptr sret(i32) | ptr dereferenceable(4) | ptr dereferenceable_or_null(4) | "
        "ptr nonnull | ptr noundef | i32 range(i32 0, 4) | i8 zeroext | i8 signext | i8 noext | "
        "i32 inreg | ptr nest | ptr swiftself | ptr swiftasync | ptr alignstack(8) | "
        "ptr inalloca(i32) | ptr swifterror | ptr addrspace(1) | <vscale x 2 x i1> | "
        'target("spirv.Image", float, 1)'
    ),
)
def test_what_is_checked_or_says_how_a_value_is_passed_stays(parameter):
    assert plain(ON_A_PARAMETER % parameter) == (ON_A_PARAMETER % parameter, [])


@pytest.mark.parametrize(
    "attribute",
    listed(
        'allockind("alloc,zeroed") | allocsize(0) | "alloc-family"="malloc" | builtin | '
        'nocallback | "alloc-variant-zeroed"="z" | memory(none) | '
        "memory(read, argmem: readwrite) | readnone | readonly | writeonly | argmemonly | "
        "inaccessiblememonly | inaccessiblemem_or_argmemonly | nocreateundeforpoison | "
        "nodivergencesource | nofree | norecurse | noreturn | nosync | speculatable | "
        'willreturn | vscale_range(1,2) | "denormal-fp-math"="preserve-sign" | '
        '"denormal-fp-math-f32"="dynamic" | "less-precise-fpmad"="true" | '
        '"no-infs-fp-math"="true" | "no-nans-fp-math"="true" | '
        '"no-signed-zeros-fp-math"="true" | "unsafe-fp-math"="true" | '
        '"amdgpu-no-workitem-id-x" | "amdgpu-ieee"="false" | '
        '"vector-function-abi-variant"="v" | "modular-format"="printf,1,2,a,b" | "thunk" | '
        "denormal_fpenv(float: dynamic) | jumptable"
    ),
)
def test_a_promise_about_a_function_goes(attribute):
    assert plain(ON_A_FUNCTION % f"cold {attribute}")[0] == ON_A_FUNCTION % "cold"
    assert plain(IN_A_GROUP % f"{attribute} hot")[0] == IN_A_GROUP % "hot"


@pytest.mark.parametrize(
    "attribute",
    listed(
        "alwaysinline | convergent | inlinehint | minsize | mustprogress | nobuiltin | "
        "noduplicate | noinline optnone | nomerge | nounwind | null_pointer_is_valid | "
        "optsize | returns_twice | presplitcoroutine | strictfp | uwtable(sync) | "
        '"target-cpu"="gfx1100" | section "memory" | gc "tail" | align 16 | unnamed_addr | '
        "personality ptr @f"
    ),
)
def test_what_gives_no_licence_stays(attribute):
    assert plain(ON_A_FUNCTION % attribute) == (ON_A_FUNCTION % attribute, [])


@pytest.mark.parametrize(
    "kind",
    listed(
        "tbaa | tbaa.struct | alias.scope | noalias | noalias.addrspace | invariant.load | "
        "align | invariant.group | dereferenceable | dereferenceable_or_null | fpmath | "
        "callees | callback | callee_type | captures | nofree | nofpclass | llvm.access.group | "
        "make.implicit | mmra | llvm.mem.parallel_loop_access | absolute_symbol | type | "
        "vcall_visibility | memprof | amdgpu.noclobber | amdgpu.no.fine.grained.memory | "
        "of.a.later.version"
    ),
)
@pytest.mark.parametrize("node", ["!0", "!{i64 4}"])
def test_a_promise_in_metadata_goes(kind, node):
    text = ON_A_LOAD % f", !{kind} {node}, !nonnull !0"
    assert plain(text) == (ON_A_LOAD % ", !nonnull !0", [f"!{kind}"])


@pytest.mark.parametrize(
    ("hint", "stays"),
    [
        ("mustprogress", True),
        ("unroll.full", True),
        ("vectorize.enable", False),
        ("vectorize.width", False),
        ("interleave.count", False),
        ("parallel_accesses", False),
        ("of_a_later_version", False),
    ],
)
def test_a_loop_keeps_its_hints_only_if_all_are_safe(hint, stays):
    assert ("!llvm.loop !0" in plain(IN_A_LOOP % hint)[0]) is stays


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("%r = fadd fast float %x, 1.0e+00", "%r = fadd float %x, 1.0e+00"),
        (
            "%r = fmul reassoc nnan ninf nsz arcp contract afn float %x, 0x3FF0000000000000",
            "%r = fmul nnan ninf contract float %x, 0x3FF0000000000000",
        ),
        ("%r = tail call fastcc i32 @h()", "%r = call fastcc i32 @h()"),
        ("tail call void @g(ptr noalias %p) #0", "call void @g(ptr %p) convergent"),
        (
            'call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 8) ]',
            "call void @llvm.assume(i1 true)",
        ),
        (
            "store ptr getelementptr inbounds inrange(0, 8) (i8, ptr @v, i64 1), ptr %p",
            "store ptr getelementptr inbounds (i8, ptr @v, i64 1), ptr %p",
        ),
        ('%tail = atomicrmw volatile umax ptr %p, i32 1 syncscope("agent") acq_rel ; nsz', None),
        ("%r = getelementptr inbounds nuw i8, ptr %p, i64 1", None),
        ('call void asm sideeffect "tail", "~{memory}"()', None),
        ('store [4 x i8] c"tail", ptr %p br label %fast\nfast:', None),
    ],
)
def test_instructions(line, left):
    def module(line):
        return (
            "@v = global i64 0\ndeclare void @g(ptr) #0\ndeclare fastcc i32 @h()\n"
            f"define void @f(float %x, ptr %p) {{\n  {line}\n  ret void\n}}\n"
            "attributes #0 = { convergent memory(read) }\n"
        )

    assert plain(module(line))[0] == module(left or line)
    assert verifier(module(left or line).encode()) is None


@pytest.mark.parametrize(
    ("declaration", "left"),
    [
        ("noalias ptr @g(ptr noalias captures(none))", "ptr @g(ptr noalias captures(none))"),
        ("i32 @g(i32 returned) memory(none) speculatable", "i32 @g(i32) memory(none)"),
        ("void @g(ptr writeonly) memory(inaccessiblemem: write)", "void @g(ptr writeonly)"),
        ("void @g(ptr writeonly) writeonly nosync", "void @g(ptr writeonly) nosync"),
        ("void @g(ptr initializes((0, 1))) noreturn", "void @g(ptr) noreturn"),
    ],
)
def test_a_declaration_keeps_what_its_stand_in_keeps(declaration, left):
    entry = "\ndefine void @f() {\n  ret void\n}\n"
    assert plain(f"declare {declaration}{entry}")[0] == f"declare {left}{entry}"


def test_the_entry_keeps_noalias_only_while_nothing_else_calls_it():
    text = "define internal void @f(ptr noalias %p) {\n  ret void\n}\n"
    assert plain(text) == (text.replace("internal ", ""), [])
    assert plain(f"@table = global ptr @f\n{text}")[1] == ["noalias"]

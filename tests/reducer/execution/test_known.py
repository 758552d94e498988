from cfgcut.corpus.export.checks import checks_on_ir

MODULE = """\
%FILE = type opaque
declare i32 @fputs(ptr, %FILE*)
declare void @note(i32, ...)
define void @f(ptr %text, %FILE* %file) {
  call i32 @fputs(ptr %text, %FILE* %file)
  call void (i32, ...) @note(i32 1)
  ret void
}
"""


def test_an_exported_test_does_not_ask_for_a_call_that_llvm_may_rewrite():
    checks = "\n".join(checks_on_ir(MODULE, ["-passes=instcombine"]))
    assert "@note(" in checks and "@fputs(" not in checks

"""A correct LLVM is not blamed, and cfgcut says why."""

import re
from pathlib import Path

import pytest

from cfgcut.reducer.execution import library
from support import SAMPLES, needs

pytestmark = needs("opt-22")

O2 = "opt-22 -O2 -S {}"


def sound_modules():
    parts = re.split(r"(?m)^;; (.*)\n", Path(__file__).with_name("sound_modules.ll").read_text())
    for head, text in zip(parts[1::2], parts[2::2], strict=True):
        name, _, passes = head.partition(" ")
        said = re.match(r"; says: (.*)", text)[1]
        yield pytest.param(text, passes or "default<O2>", said, id=name)


@pytest.mark.parametrize(("text", "passes", "said"), list(sound_modules()))
def test_what_llvm_may_do_is_no_miscompilation(verdict, text, passes, said):
    found = verdict(text, f"opt-22 -S '-passes={passes}' {{}}", "f")
    assert found.kind != "blamed" and said in found.said


@pytest.mark.parametrize(
    ("name", "command", "kind", "said"),
    [
        ("opencl-pow-amdgcn", O2, "undecided", "may know what they do: @_Z3powff"),
        ("noalias-result", O2, "undecided", "!tbaa, noalias"),
        ("strcmp-tail", O2, "same", "does the same"),
        ("tail-alloca", O2, "undecided", "may be the module's: tail"),
        ("reassoc-const", O2, "undecided", "may be the module's: nsz, reassoc"),
        ("poison-global", O2, "undecided", "the module returns poison"),
        ("writeonly-twice", O2, "same", "not compared: the calls to @set_mode"),
        ("alloca-align", "opt-22 -S {}", "undecided", "without the alignment of 4"),
    ],
)
def test_modules_that_were_once_blamed(verdict, name, command, kind, said):
    found = verdict((SAMPLES / "sound" / f"{name}.ll").read_text(), command)
    assert found.kind == kind and said in found.said


def test_each_mathematical_function_that_is_executed_agrees_with_llvms_folding(verdict):
    lines, declarations = [], []
    for stem, kinds in library._MATH.items():
        for name, real in ((stem, "double"), (f"{stem}f", "float")):
            types = [real if kind == "f" else "i32" for kind in kinds]
            declarations.append(f"declare {real} @{name}({', '.join(types)})")
            for first in ("2.5", "-0.5"):
                values = [first, "2.0" if types[-1] == real else "2", "1.0"]
                arguments = ", ".join(map(" ".join, zip(types, values, strict=False)))
                slot = f"getelementptr (i64, ptr @out, i64 {len(lines)})"
                lines.append(f"%r{len(lines)} = call {real} @{name}({arguments})")
                lines.append(f"store {real} %r{len(lines) - 1}, ptr {slot}")
    head = f'target triple = "x86_64-pc-linux-gnu"\n@out = global [{len(lines)} x i64] undef'
    text = "\n".join([head, *declarations, "define void @f() {", *lines, "ret void }"])
    assert verdict(text, O2).kind == "same"
    assert verdict(text, "sed 's/@floor(double 2.5/@floor(double 3.5/' {}").kind == "undecided"
    assert verdict(text, "sed 's/floor(double 2.5/floor(double 3.5/' {}").kind == "blamed"

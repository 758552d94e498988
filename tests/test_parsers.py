"""Every parser gives a result or a clear error. `bench/parsers.py` lists them, and runs longer."""

import importlib
from pathlib import Path
from random import Random

import pytest

from cfgcut.reducer.intake.table import starts
from support import ROOT

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "bench")
    parsers, inputs = map(importlib.import_module, ("parsers", "parser_inputs"))

TAKE_ANYTHING = ("source text", "tool output", "pass pipelines")
SLOW = ("LLVM executor", "logs", "pass dumps", "clang scripts")
READ, REFUSED = "read", "located error"
IR, DUMP, SCRIPT = inputs.EXECUTED, inputs.PASS_DUMPS[1], inputs.CLANG_SCRIPT
HUGE = b"store [65536 x [65536 x i8]] zeroinitializer, ptr %a\n  br label %loop"
# Each of these once gave a traceback, or took time in the square of its length.
AWKWARD = {
    "a deep key": ("target TOML", b"a" + b".a" * 100_000 + b" = 1", REFUSED),
    "a long word": ("logs", b"opt" * 100_000, REFUSED),
    "a long command": ("logs", b"opt -S " + b"a" * 300_000, REFUSED),
    "a long name": ("logs", b"opt -S " + b"a" * 5_000 + b".ll", REFUSED),
    "a NUL": ("logs", b"clang -cc1 -x\0y a.c", REFUSED),
    "no source": ("clang scripts", SCRIPT.replace(b'"a.c"', b'""'), REFUSED),
    "many calls": ("pass dumps", DUMP.replace(b"ret i32", b"call " * 50_000), REFUSED),
    "many assertions": ("tool output", b"a:1: f: Assertion `" * 9_000, READ),
    "deep adaptors": ("pass pipelines", b"f(" * 5_000 + b"a", READ),
    "many comments": ("LLVM executor", b"; CHECK\n" * 30_000 + IR, READ),
    "a huge exponent": ("LLVM executor", IR.replace(b"e+01", b"e+999999999"), READ),
    "a huge value": ("LLVM executor", IR.replace(b"br label %loop", HUGE), READ),
    "no alignment": ("LLVM executor", IR.replace(b"p:64:64", b"p:64:0"), READ),
    "a huge pointer": ("LLVM executor", IR.replace(b"p:64:64", b"p:99999999999:64"), REFUSED),
}


@pytest.mark.parametrize("parser", parsers.PARSERS)
def test_mutated_files_give_a_result_or_a_located_error(parser):
    outcomes, bad = parsers.fuzz(parser, 80 if parser in SLOW else 300)
    assert bad == {}
    assert set(outcomes) == ({READ} if parser in TAKE_ANYTHING else {READ, REFUSED})


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_files(name):
    parser, data, outcome = AWKWARD[name]
    with parsers.among_stubs():
        assert parsers.attempt(parsers.PARSERS[parser], data, Random(0)) == (outcome, "")


def test_a_lone_function_that_needs_a_named_type_is_passed_over(tmp_path):
    log = Path(tmp_path, "x.log")
    log.write_bytes(DUMP + DUMP.replace(b"call i32 (i32, ...)", b"call %pair"))
    (start,) = starts(log, False, lambda _: None)
    assert b"declare i32 @g(i32, ...)" in start.data

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from formats_support import SAMPLES, sample

from cfgcut.compiler.errors import UserError
from cfgcut.compiler.ir import successors
from cfgcut.compiler.ir.text import parse
from cfgcut.compiler.structure import Mode, restructure
from cfgcut.corpus.export import EXPORTERS, write_exported
from cfgcut.corpus.export.checks import checks_on_assembly, checks_on_ir
from cfgcut.corpus.fixture import Fixture, Source
from cfgcut.corpus.store import BUILT_IN, read_fixture
from cfgcut.fuzz.convert import convert, render_module
from cfgcut.fuzz.generator import generate
from cfgcut.targets.faults import passes_with
from support import CFGCUT, needs, needs_package

EIGHT = "eight-block-return.interchange.xir"
IR = b'; RUN: false\n; """ \\ 100%s\ndefine void @f() {\n  ret void\n}\n'
BINARY = bytes(range(256))


def exported(form, fixture, folder):
    return write_exported(EXPORTERS[form](fixture, "a case"), folder, folder / "no fixture")[0]


def passes(form, test, path=(), **variables):
    runner = {
        "pytest": [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"],
        "lit": [Path(CFGCUT).with_name("lit"), "-v", "-j1"],
    }[form]
    variables["PATH"] = os.pathsep.join(map(str, (*path, Path(CFGCUT).parent, os.environ["PATH"])))
    environment = os.environ | variables | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [*runner, test],
        cwd=test.parent,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert re.search(r"1 (passed|failed)|(Passed|Failed): 1", done.stdout), (
        done.stdout + done.stderr
    )
    return done.returncode == 0


def compiler(folder, script):
    folder.mkdir()
    (folder / "mycc").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "mycc").chmod(0o755)
    return [folder]


def test_a_pytest_test_passes_on_the_reference_compiler_and_fails_on_a_faulty_one(tmp_path):
    module = Source(".cfg", convert(sample(EIGHT), ".cfg"))
    test = exported("pytest", Fixture(module, "reference", fault="epoch-merge"), tmp_path)
    assert passes("pytest", test)
    assert not passes("pytest", test, CFGCUT_FLAGS="--fault epoch-merge")


@needs_package("lit")
@pytest.mark.parametrize(
    ("form", "command"),
    [
        ("lit", "mycc input.ll data.bin notes.txt '50% <x>' && cmp out notes.txt"),
        ("lit", 'mycc input.ll data.bin notes.txt "50% <x>" 2>log'),
        ("pytest", "mycc input.ll data.bin notes.txt '50% <x>'"),
    ],
)
def test_a_reproducer_arrives_whole_and_judges_the_compiler(tmp_path, form, command):
    files = {
        "input.ll": IR,
        "data.bin": BINARY,
        "notes.txt": 'größe """\\\n\nRUN: false\n'.encode(),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    fixture = Fixture(
        Source(".ll", IR),
        signature="RUN: false\ncoding: x",
        reproducer_files=tuple(files.items()),
        reproducer_command=command,
    )
    test = exported(form, fixture, tmp_path / "a suite")
    checks = 'grep -q "define void" "$1"'
    checks += f' && cmp "$2" {tmp_path}/data.bin && cmp "$3" {tmp_path}/notes.txt'
    assert passes(
        form, test, compiler(tmp_path / "good", f'{checks} && [ "$4" = "50% <x>" ] && cp "$3" out')
    )
    assert not passes(form, test, compiler(tmp_path / "bad", "exit 1"))


@needs_package("lit")
def test_a_reducers_test_is_turned_round_and_must_be_able_to_start(tmp_path):
    fixture = Fixture(Source(".dot", b"digraph { a }\n"), test="mycc", test_input="graph.dot")
    test = exported("lit", fixture, tmp_path / "suite")
    assert not passes("lit", test, compiler(tmp_path / "bad", 'cmp "$1" graph.dot'))
    assert passes("lit", test, compiler(tmp_path / "good", "exit 1"))
    assert not passes("lit", test)


CAPTURED = b"""; RUN: false
@text = constant [4 x i8] c"%1;\\00"
define i32 @f(i32 %0, i1 %v1) {
  br i1 %v1, label %2, label %4 ; CHECK: nothing
2:
  %3 = add i32 %0, 1
  br label %4
4:
  %5 = phi i32 [ %3, %2 ], [ 0, %1 ]
  ret i32 %5
}
"""


@needs("opt-22", "FileCheck-22")
@needs_package("lit")
@pytest.mark.parametrize(
    "command", ["opt-22 -passes=sroa input.ll -disable-output", "llc-22 -O0 input.ll -o out.s"]
)
def test_a_capture_becomes_one_run_line_with_named_values(tmp_path, command):
    fixture = Fixture(
        Source(".ll", CAPTURED),
        summary="CHECK: this, RUN: that",
        reproducer_files=(("input.ll", CAPTURED),),
        reproducer_command=command,
    )
    test = exported("lit", fixture, tmp_path / "suite")
    text = test.read_text()
    assert text.count("RUN:") == 1 and 'c"%1;' in text
    assert "%v5_ = phi i32 [ %v3_, %bb2_ ], [ 0, %bb1_ ]" in text
    assert passes("lit", test)
    test.write_text(text.replace("define i32 @f(", "define i32 @ff("))
    assert not passes("lit", test)


EFFECTS = """declare void @seen()
declare void @never()
define void @f(ptr %p, i1 %c) {
entry:
  br i1 %c, label %work, label %exit
work:
  store i32 1, ptr %p
  call void @seen()
  br i1 %c, label %exit, label %impossible
impossible:
  call void @never()
  br label %exit
exit:
  ret void
}
"""
CALL, RETURN = "  call void @seen()\n", "ret void"


@needs("opt-22", "llc-22", "FileCheck-22")
@pytest.mark.parametrize(
    ("command", "lost"),
    [
        ("opt-22 -S -passes=default<O2>", [CALL, RETURN]),
        ("opt-22 -S -passes=structurizecfg", [CALL, RETURN, "  store i32 1, ptr %p\n"]),
        ("llc-22 -mtriple=nvptx64", [CALL, RETURN]),
        ("llc-22 -mtriple=amdgcn -mcpu=gfx1030 -stop-after=structurizecfg", [CALL, RETURN]),
    ],
)
def test_the_checks_of_a_crash_refuse_an_output_that_has_lost_an_effect(tmp_path, command, lost):
    words = command.split()
    lines = (checks_on_ir if words[0] == "opt-22" else checks_on_assembly)(EFFECTS, words[1:])
    (tmp_path / "checks").write_text("\n".join(lines))

    def accepts(text):
        output = subprocess.check_output(words, input=text.encode())
        return not subprocess.run(["FileCheck-22", tmp_path / "checks"], input=output).returncode

    assert accepts(EFFECTS)
    for line in lost:
        assert not accepts(EFFECTS.replace(line, "unreachable" if line == RETURN else ""))


@needs("opt-14", "opt-19", "opt-22", "FileCheck-22")
@needs_package("lit")
@pytest.mark.parametrize(
    ("name", "sound"),
    [
        ("structurizecfg-hoisted-value", "opt-19"),
        ("fix-irreducible-cycle-left", "opt-19"),
        ("amdgpu-14-coalescer-subregister", "opt-22"),
    ],
)
def test_a_lit_test_fails_with_the_bug_and_passes_without(tmp_path, name, sound):
    test = exported("lit", read_fixture(BUILT_IN / name), tmp_path / "suite")
    assert test.read_text().count("RUN:") == 1 and "; CHECK" in test.read_text()
    assert not passes("lit", test)
    assert passes("lit", test, LIT_OPTS=f"--param opt={sound}")


def test_a_suite_that_exists_is_not_configured_nor_its_driver_replaced(tmp_path):
    fixture = Fixture(Source(".xir", (SAMPLES / EIGHT).read_bytes()), "reference")
    (tmp_path / "cfgcut_replay.cpp").write_text("mine")
    exported("lit", fixture, tmp_path)
    exported("luisa", fixture, tmp_path)
    assert sorted(p.name for p in tmp_path.iterdir()) == [
        "a-case.test",
        "cfgcut_replay.cpp",
        "test_xir_a_case.cpp",
    ]
    assert (tmp_path / "cfgcut_replay.cpp").read_text() == "mine"
    with pytest.raises(UserError, match="file of the fixture"):
        write_exported(EXPORTERS["lit"](fixture, "x"), tmp_path / "a-case.test", tmp_path)


@needs("g++")
def test_a_luisa_test_builds_its_blocks_in_owned_order_and_judges_the_output(tmp_path):
    test = exported("luisa", Fixture(Source(".xir", (SAMPLES / EIGHT).read_bytes())), tmp_path)
    assert "xir_from_interchange_text" in (tmp_path / "cfgcut_replay.cpp").read_text()
    test.write_text(re.sub("#include .*", "", test.read_text()))
    shutil.copy(Path(__file__).with_name("luisa_stand_in.h"), tmp_path)
    command = f"g++ -std=c++20 -include luisa_stand_in.h {test.name} && ./a.out"
    printed = subprocess.check_output(command, shell=True, cwd=tmp_path, text=True)
    assert set(printed.splitlines()) == {
        *("0 -> 1", "1 -> 2", "2 default 3", "2 case 5", "2 case 7"),
        *("3 stores 3", "3 -> 4", "4 -> 1", "5 -> 6", "6 returns 6", "7 -> 3"),
    }

    def accepts(fault, **otherwise):
        module = parse(convert(sample(EIGHT), ".cfg").decode())
        result = restructure(module, passes_with(fault), Mode.IN_PLACE)
        forks = [b.terminator for b in result.module.blocks if len(successors(b.terminator)) > 1]
        facts = {
            "BLOCKS": len(result.module.blocks),
            "RAW": sum(fork.merge is None for fork in forks),
            "COUNTED": result.report.counters["unstructured"],
        }
        environment = {key: str(value) for key, value in (facts | otherwise).items()}
        return subprocess.call(tmp_path / "a.out", env=environment, stdout=subprocess.DEVNULL) == 0

    assert accepts(None)
    assert not accepts("epoch-merge")
    assert not accepts("epoch-merge", COUNTED=0)  # a pass that reports success
    assert not any(accepts(None, **{key: 100}) for key in ("BLOCKS", "MOVED", "NO_AST"))


def test_the_strict_verifier_is_left_off_where_a_raw_conditional_is_legal():
    loop = b"cfg 1\nvar c: bool\na:\nc = true\njump b\nb:\nbranch c, b, e\ne:\nreturn\n"
    for module, strict in ((loop, "false"), (loop.replace(b"c, b, e", b"c, e, e"), "true")):
        text = EXPORTERS["luisa"](Fixture(Source(".cfg", module)), "x").text
        assert f"require_no_unstructured_control_flow = {strict}" in text


def test_a_luisa_test_keeps_no_inline():
    text = (SAMPLES / EIGHT).read_text()
    marked = re.sub(r"(function .*\{).*", r"\1 metadata 1 md no_inline", text)
    modules = (generate(seed, 12, "loops") for seed in range(200))
    calling = next(m for m in modules if any(f.inlining == "noinline" for f in m.functions))
    for source in (Source(".xir", marked.encode()), Source(".cfg", render_module(calling, ".cfg"))):
        assert "md no_inline" in EXPORTERS["luisa"](Fixture(source), "x").text


@pytest.mark.parametrize("profile", ["irreducible", "coroutines"])
def test_a_luisa_test_declares_each_variable_before_its_use(profile):
    fixture = Fixture(Source(".cfg", render_module(generate(3, 25, profile), ".cfg")))
    text = EXPORTERS["luisa"](fixture, "x").text
    assert ("coro_split" in text) == ("b.coro_suspend(" in text) == (profile == "coroutines")
    declared = set()
    for declares, name in re.findall(r"(auto \*?)?\b([vbc]\d+)\b", re.sub("//.*", "", text)):
        assert (name in declared) != bool(declares)
        declared.add(name)
    assert len(declared) > 100


def test_a_module_beyond_the_builder_calls_is_parsed_from_its_text():
    fixture = Fixture(Source(".xir", (SAMPLES / "constructs.interchange.xir").read_bytes()))
    text = EXPORTERS["luisa"](replace(fixture, summary="a\\\nb"), "x").text
    assert text.startswith("// a\\ b\n")
    assert r'md location \"a; \\\"b\\\".cpp\" 3\n"' in text


@needs("opt-19", "opt-22")
@needs_package("lit")
def test_a_real_bug_fails_under_llvm_19_and_passes_under_22(tmp_path):
    ir = b"""define void @f(i32 %v, i1 %c) {
entry:
  br i1 %c, label %b, label %a
a:
  br i1 %c, label %b, label %b
b:
  %phi = phi i32 [ %v, %a ], [ %v, %a ], [ %v, %entry ]
  br label %a
}
"""
    fixture = Fixture(
        Source(".ll", ir),
        "llvm-structurize",
        options=(("tool", "opt-19"),),
        reproducer_files=(("input.ll", ir),),
        reproducer_command="opt-19 -S -passes=fix-irreducible input.ll -o output.ll",
    )
    lit, test = (exported(form, fixture, tmp_path / "suite") for form in ("lit", "pytest"))
    (tmp_path / "opt-19").symlink_to(shutil.which("opt-22"))
    assert [passes("lit", lit), passes("lit", lit, [tmp_path])] == [False, True]
    assert not passes("pytest", test)
    assert passes("pytest", test, CFGCUT_FLAGS="--tool opt-22")

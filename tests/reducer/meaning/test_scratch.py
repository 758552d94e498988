"""`--scratch`, and the same bug in a local."""

import json
import subprocess

import pytest

from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.meaning import search
from cfgcut.reducer.meaning.blame import Undecided
from cfgcut.reducer.meaning.stale import Scratch, search_scratch
from cfgcut.reducer.meaning.table import meaning_of
from cfgcut.targets.table import open_target
from cfgcut.targets.target import Capture, TargetSpec
from cfgcut.targets.verdict import Kind, Outcome
from support import SAMPLES, cfgcut, needs


def stale_c(*flags, clang="clang-22"):
    words = [clang, "-S", "-emit-llvm", *flags, "stale.c", "-o", "-"]
    return subprocess.check_output(words, cwd=SAMPLES / "miscompile")


@pytest.fixture
def stale(monkeypatch):
    """Returns the stale words of a module."""
    monkeypatch.setattr(search, "_MOST_SEEDS", 64)

    def found(data, name):
        scratch = Scratch(meaning_of(parse_document(data), None, "--scratch"), name)
        witnesses = search_scratch(scratch).witnesses
        return scratch.fewest(witnesses[0]).words if witnesses else []

    return found


def module(body):
    lines = "\n  ".join(body.split("; "))
    head = "%second = getelementptr i32, ptr %pool, i64 1"
    return f"define i32 @f(ptr %pool, ptr %out) {{\n  {head}\n  {lines}\n}}\n".encode()


LOADS = "%a = load i32, ptr %pool; %b = load i32, ptr %second"


@pytest.mark.parametrize(
    ("body", "masks"),
    [
        (f"store i32 1, ptr %pool; {LOADS}; ret i32 %a", {}),
        (f"{LOADS}; %c = add i32 %a, 1; store i32 %c, ptr %pool; ret i32 0", {}),
        (f"{LOADS}; %c = and i32 %b, 256; ret i32 %c", {4: 256}),
        (f"{LOADS}; %c = and i32 %a, %b; %d = and i32 %c, 8; ret i32 %d", {0: 8, 4: 8}),
        (f"{LOADS}; %c = icmp eq i32 %b, 77; %d = zext i1 %c to i32; ret i32 %d", {4: 77}),
        ("call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %second, i64 4, i1 0); ret i32 0", {4: 1}),
    ],
)
def test_the_fewest_words_and_bits_are_named(stale, body, masks):
    assert {word.offset: word.mask for word in stale(module(body), "pool")} == masks


def test_a_stale_pointer_is_no_pass(stale):
    with pytest.raises(Undecided, match="pointer"):
        stale(module("%p = load ptr, ptr %pool; %v = load i32, ptr %p; ret i32 %v"), "pool")


def test_a_declared_function_that_gets_the_buffer_decides_nothing(stale):
    calling = module("call void @next(ptr %second); ret i32 0") + b"declare void @next(ptr)"
    with pytest.raises(Undecided, match="@next, which is only declared, may read"):
        stale(calling, "pool")


@needs("clang-14", "clang-22")
@pytest.mark.parametrize(
    ("clang", "flags"),
    [("clang-14", "-g"), ("clang-22", "-g -O2"), ("clang-22", "-fno-discard-value-names")],
)
def test_the_field_has_its_name_however_the_module_was_compiled(stale, clang, flags):
    data = stale_c(*flags.split(), clang=clang)
    (word,) = stale(data, "pool")
    assert "flags" in word.read.field and word.offset % 16 == 8 and word.mask == 4
    assert stale(data, "out") == []


@needs("clang-22")
def test_a_stale_field_is_named_and_reduced(tmp_path):
    (tmp_path / "stale.ll").write_bytes(stale_c("-g"))

    def check(name):
        done = cfgcut("check", name, "--scratch", "pool", "--json", cwd=tmp_path)
        assert done.returncode == 1, done.stderr
        return json.loads(done.stdout)

    found = check("stale.ll")
    (word,), (read,) = found["stale"], found["reads"]
    assert found["kind"] == "replay-mismatch" and word["mask"] == 4
    assert read["field"] == f"pool[{word['offset'] // 16}].flags" and "stale.c:6" in read["place"]

    flags = ["--scratch", "pool", "--witness", "w.json"]
    assert cfgcut("reduce", "stale.ll", *flags, cwd=tmp_path).returncode == 0
    assert parse_document((tmp_path / "stale.reduced.ll").read_bytes()).size().instructions <= 12
    assert check("stale.reduced.ll")["stale"][0]["mask"] == 4
    done = cfgcut("run", "stale.reduced.ll", "--input", "w.json", "--json", cwd=tmp_path)
    clean, dirty = json.loads(done.stdout)
    assert (clean["end"], clean["writes"]) != (dirty["end"], dirty["writes"])


@needs("clang-22")
def test_llvm_undefined_follows_calls():
    target = open_target(TargetSpec("llvm-undefined"))
    assert target.check_capture(Capture(".ll", stale_c("-DLOCAL"))).kind is Kind.UNDEFINED_VALUE
    assert target.check_capture(Capture(".ll", stale_c())).outcome is Outcome.PASS
    by_value = """define i32 @pack(i32 %old) noinline {
  %kept = and i32 %old, -2
  ret i32 %kept
}
define void @f(ptr %p) {
  %word = call i32 @pack(i32 undef)
  store i32 %word, ptr %p
  call void @f(ptr %p)
  ret void
}"""
    assert target.check_capture(Capture(".ll", by_value.encode())).kind is Kind.UNDEFINED_VALUE

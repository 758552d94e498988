import pytest

from cfgcut.fuzz.generator import generate
from cfgcut.targets.table import open_target
from cfgcut.targets.target import Capture, TargetSpec
from cfgcut.targets.verdict import Outcome

TARGET = open_target(TargetSpec("llvm-undefined"))
LOCAL = "a store is built on `and` of a never-written local"
POISON = "a store is built on `and` of poison"
PACK = "%m = and i32 %old, -2; %new = or i32 %m, 1"
FRAME = "%f = alloca {i32, i32}; %w = getelementptr {i32, i32}, ptr %f, i32 0, i32 1"
OTHER = "%v = getelementptr {i32, i32}, ptr %f, i32 0, i32 0; store i32 1, ptr %v"
LOAD, OUT, ESCAPE = "%old = load i32, ptr %w", "store i32 %new, ptr %p", "call void @use(ptr %f)"
DIAMOND = "br i1 %c, label %a, label %b; a:; br label %b; b:"


def check(*steps):
    body = "\n".join(steps).replace("; ", "\n")
    text = (
        f"declare void @use(ptr)\ndefine void @f(ptr %p, i1 %c) #0 {{\ne:\n{body}\nret void\n}}\n"
    )
    text += "attributes #0 = { noinline optnone }\n"
    verdict = TARGET.check_capture(Capture(".ll", text.encode()))
    assert verdict.outcome is not Outcome.INVALID, verdict.detail
    return verdict.signature


@pytest.mark.parametrize(
    ("signature", "steps"),
    [
        (LOCAL, [FRAME, OTHER, LOAD, PACK, OUT]),
        (LOCAL, [FRAME, OTHER, LOAD, PACK, "store i32 %new, ptr %w", ESCAPE]),
        (LOCAL, [FRAME, LOAD, "store volatile i32 %old, ptr %p", PACK, OUT]),
        (None, [FRAME, ESCAPE, LOAD, PACK, OUT]),
        (None, [FRAME, "store i32 0, ptr %w", LOAD, PACK, OUT, ESCAPE]),
        (None, [FRAME, LOAD, PACK, "store i32 %new, ptr %w"]),
        (None, [FRAME, "store i8 1, ptr %w", LOAD, "store i32 %old, ptr %p"]),
        (
            None,
            [FRAME, "br label %l; l:", LOAD, PACK, OUT, ESCAPE, "br i1 %c, label %l, label %x; x:"],
        ),
        (
            POISON,
            [
                "%f = insertvalue {i32, i32} poison, i32 1, 0",
                "%old = extractvalue {i32, i32} %f, 1",
                PACK,
                "%g = insertvalue {i32, i32} %f, i32 %new, 1; store {i32, i32} %g, ptr %p",
            ],
        ),
        (
            None,
            [
                "%f = insertvalue {i32, i32} poison, i32 1, 1",
                "%old = extractvalue {i32, i32} %f, 1",
                *(PACK, OUT, "store {i32, i32} %f, ptr %p"),
            ],
        ),
        (None, ["%old = freeze i32 poison", PACK, OUT]),
        (None, ["%old = select i1 %c, i32 poison, i32 1", PACK, OUT]),
        (POISON, [DIAMOND, "%old = phi i32 [poison, %e], [1, %a]", PACK, OUT]),
        (
            None,
            [
                DIAMOND,
                "%old = phi i32 [poison, %e], [1, %a]",
                PACK,
                "br i1 %c, label %u, label %x; u:",
                OUT,
                "br label %x; x:",
            ],
        ),
        (
            POISON,
            [
                "br label %l; l:; %old = phi i32 [poison, %e], [%new, %l]",
                PACK,
                "br i1 %c, label %l, label %x; x:",
                OUT,
            ],
        ),
        (None, ["br i1 true, label %x, label %u; u:; store i32 poison, ptr %p; br label %x; x:"]),
        (
            "a branch is built on `icmp` of a never-written local",
            [
                FRAME,
                LOAD,
                "%t = icmp eq i32 %old, 0; br i1 %t, label %a, label %b; a:; ret void; b:",
            ],
        ),
    ],
)
def test_only_an_undefined_value_that_is_used_is_found(signature, steps):
    assert check(*steps) == signature


def test_generated_modules_are_defined():
    assert not any(TARGET.check(generate(seed, 15)).failed for seed in range(8))


def test_text_that_is_not_llvm_is_invalid():
    assert TARGET.check_capture(Capture(".ll", b"\xff(")).outcome is Outcome.INVALID

"""Wherever the interpreter gives a value, compiled code must give the same."""

import subprocess
from random import Random

import pytest

from cfgcut.reducer.execution.inputs import Inputs
from cfgcut.reducer.execution.machine import End, Executable
from cfgcut.reducer.execution.module import layout_of
from cfgcut.reducer.formats.llvm.reader import read_module
from support import SAMPLES, needs

pytestmark = needs("lli-22", "clang-22")

WIDTHS = (1, 7, 8, 16, 32, 64, 65, 128)
REALS = (0.0, -0.0, 1.0, -2.5, 0.5, 3.0, 255.75, -1024.0, 2.0**-20, 2.0**31, 2.0**100, 7.0)
SLOT = 64


def run(text, entry):
    program = read_module(text, "test.ll")
    return Executable(program, layout_of(program)).run(entry, Inputs(0), 10**6)


def integer(rng, bits):
    return rng.choice([0, 1, 3, -1, 1 << bits - 1, bits - 1, rng.getrandbits(bits)]) % (1 << bits)


def instruction(rng):
    """The types of its operands, its text with {0}, {1} and {2} for them, and its own type."""
    bits, other = rng.sample(WIDTHS, 2)
    lanes = rng.random() < 0.2 and bits in (8, 16, 32)

    def of(scalar):
        return f"<4 x {scalar}>" if lanes else scalar

    def call(name, *types, result=None, extra=""):
        listed = ", ".join(f"{each} {{{k}}}" for k, each in enumerate(types))
        result = result or types[0]
        return types, f"call {result} @llvm.{name}({listed}{extra})", result

    t, u, flag = of(f"i{bits}"), of(f"i{other}"), of("i1")
    real, wrap = of(rng.choice(["float", "double"])), rng.choice(["", "nsw", "nuw"])
    sign, exact = rng.choice("su"), rng.choice(["", "exact"])
    resize = "trunc" if other < bits else rng.choice(["zext", "sext"])
    pick = rng.choice
    return pick(
        [
            ((t, t), f"{pick(['add', 'sub', 'mul', 'shl'])} {wrap} {t} {{0}}, {{1}}", t),
            ((t, t), f"{pick(['udiv', 'sdiv', 'lshr', 'ashr'])} {exact} {t} {{0}}, {{1}}", t),
            ((t, t), f"{pick(['urem', 'srem', 'and', 'or disjoint', 'xor'])} {t} {{0}}, {{1}}", t),
            ((t, t), f"icmp {pick(['eq', sign + 'lt', sign + 'ge'])} {t} {{0}}, {{1}}", flag),
            ((t,), f"{resize} {t} {{0}} to {u}", u),
            ((flag, t, t), f"select {flag} {{0}}, {t} {{1}}, {t} {{2}}", t),
            call(sign + pick(["min", "max", "add.sat", "sub.sat", "shl.sat"]), t, t),
            call(pick(["ctlz", "cttz", "abs"]), t, extra=f", i1 {pick(['true', 'false'])}"),
            call(pick(["ctpop", "bitreverse", *["bswap"] * (bits % 16 == 0)]), t),
            call(pick(["fshl", "fshr"]), t, t, t),
            call(
                f"{sign}{pick(['add', 'sub', 'mul'])}.with.overflow",
                "i8",
                "i8",
                result="{{i8, i1}}",
            ),
            call(f"vector.reduce.{pick(['add', 'xor', 'smax'])}", "<4 x i16>", result="i16"),
            (
                (real, real),
                f"f{pick(['add', 'sub', 'mul', 'div', 'rem'])} {real} {{0}}, {{1}}",
                real,
            ),
            (
                (real, real),
                f"fcmp {pick('ou')}{pick(['eq', 'ne', 'lt'])} {real} {{0}}, {{1}}",
                flag,
            ),
            ((real,), f"fpto{sign}i {real} {{0}} to {of('i32')}", of("i32")),
            ((of("i64"),), f"{sign}itofp {of('i64')} {{0}} to {real}", real),
            (("float",), "fptrunc float {0} to half", "half"),
            (("<4 x i16>",), "bitcast <4 x i16> {0} to double", "double"),
            (("<4 x i1>",), "bitcast <4 x i1> {0} to i4", "i4"),
            call(pick(["sqrt", "fabs", "floor", "ceil", "round", "rint", "trunc"]), real),
            call(pick(["copysign", "minnum", "maximum"]), real, real),
            call(pick(["fma", "fmuladd"]), real, real, real),
            call("is.fpclass", real, result=flag, extra=f", i32 {rng.getrandbits(10)}"),
        ]
    )


def constant(rng, type_):
    if type_[0] == "<":
        scalar = type_[5:-1]
        return f"<{', '.join(f'{scalar} {constant(rng, scalar)}' for _ in range(4))}>"
    return str(integer(rng, int(type_[1:]))) if type_[0] == "i" else f"{rng.choice(REALS):.40e}"


def case(rng, k):
    """The operands come from memory, so that LLVM computes the result rather than folds it."""
    types, text, result = instruction(rng)
    names = [f"%x{k}.{j}" for j in range(len(types))]
    data = [f"@{n[1:]} = global {t} {constant(rng, t)}" for n, t in zip(names, types, strict=True)]
    code = [f"{n} = load {t}, ptr @{n[1:]}" for n, t in zip(names, types, strict=True)]
    slot = f"getelementptr (i8, ptr @out, i64 {SLOT * k})"
    code += [
        f"%r{k} = {text.format(*names)}",
        f"store {result.format()} %r{k}, ptr {slot}, align 1",
    ]
    return "\n".join(data), "\n".join(code)


def module(cases, size, last=""):
    data, code = ("\n".join(each) for each in zip(*cases, strict=True))
    declared = {
        f"declare {s.type} {s.operands[0]}({', '.join(s.form.types[1:])})"
        for s in read_module(f"define void @f() {{\n{code}\nret void\n}}", "").functions[0].steps()
        if s.op == "call"
    }
    head = f"@out = global [{size} x i8] zeroinitializer\ndeclare i64 @write(i32, ptr, i64)"
    return "\n".join([head, data, *declared, "define i32 @main() {", code, last, "ret i32 0\n}"])


def mangled(code):
    """Each overload of an intrinsic needs a name of its own."""
    head, call, rest = code.partition("@llvm.")
    type_ = rest.partition("(")[2].split(" %")[0].strip("<>").replace("4 x ", "v4")
    suffix = type_.replace("float", "f32").replace("double", "f64")
    return head + call + rest.replace("(", f".{suffix}(", 1)


def test_instructions_and_intrinsics_on_random_operands():
    rng, count = Random(1), 900
    drawn = [(data, mangled(code)) for data, code in (case(rng, k) for k in range(count))]
    size = SLOT * count
    ends = [run(module([each], size), "@main").end for each in drawn]
    assert set(ends) == {End.RETURNED, End.UNDEFINED}
    cases = [each for each, end in zip(drawn, ends, strict=True) if end is End.RETURNED]
    (ours,) = run(module(cases, size), "@main").memory.written.values()
    text = module(cases, size, f"call i64 @write(i32 1, ptr @out, i64 {size})")
    theirs = subprocess.check_output(["lli-22", "-O0", "-"], input=text.encode())
    known = {at: cell for at, cell in ours.items() if type(cell) is int}
    assert [drawn[at // SLOT] for at, cell in known.items() if theirs[at] != cell] == []
    assert len({at // SLOT for at in known}) > count / 2


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_c_program_prints_and_returns_the_same(level):
    compile_ = ["clang-22", level, "-g", "-S", "-emit-llvm", SAMPLES / "everyday.c", "-o", "-"]
    text = subprocess.check_output(compile_, text=True)
    real = subprocess.run(["lli-22", "-"], input=text.encode(), capture_output=True, check=False)
    ours = run(text, "@main")
    assert (ours.cause, ours.value, bytes(ours.printed)) == ("", real.returncode, real.stdout)
    assert real.stdout.endswith(b"done\n")

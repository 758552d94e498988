"""Every row of the operation table, on every type, at the edges of its range."""

from itertools import product

import pytest
from arbitrary import edge_values
from on_devices import device_or_skip
from printed import wrong_on_host, wrong_on_vulkan

from cfgcut.compiler import open_device, run, validate
from cfgcut.compiler.devices import Work
from cfgcut.compiler.emit import mlir, source, xir
from cfgcut.compiler.emit.llvm import payload as llvm
from cfgcut.compiler.emit.spirv import payload as spirv
from cfgcut.compiler.ir import (
    BITS,
    EXACT,
    Block,
    Buffer,
    Compute,
    Const,
    Load,
    Module,
    Op,
    Return,
    Role,
    Store,
    Type,
    Variable,
    u32,
)
from cfgcut.compiler.ir.groups import CONVERGENT
from cfgcut.fuzz.convert import render_module
from cfgcut.targets import Outcome, TargetSpec
from cfgcut.targets.oracles.expectation import expect
from cfgcut.targets.oracles.shaders import dispatched
from cfgcut.targets.reading.xir import read_xir
from cfgcut.targets.table import open_target
from support import needs

PURE = [op for op in Op if op not in CONVERGENT]
EDGES = 8


def edges(op, type_):
    if type_ is Type.F32:
        large = {Op.FMUL: 1 << 12, Op.FADD: EXACT // 2, Op.FSUB: EXACT // 2}.get(op, EXACT)
        return [*edge_values(type_), large, -large, large - 1]
    if op is Op.ITOF:
        return [value % 2**32 for value in edges(op, Type.F32)]
    others = (BITS[type_] - 1, BITS[type_] + 1, -7)
    return (edge_values(type_) + [value % (1 << BITS[type_]) for value in others] * 2)[:EDGES]


def on_edges(type_, ops):
    """Each instance takes one pair of values. Either or both are also tried as literals."""
    code = [Compute("i", Op.ID), Compute("j", Op.DIV, ("i", u32(EDGES)))]
    code.append(Compute("c", Op.CAST, ("j",)))
    count = 0
    for op in ops:
        literals = [Const(type_, value) for value in edges(op, type_)]
        code += [Store("edges", u32(k), literal) for k, literal in enumerate(literals)]
        code += [Load("a", "edges", "i"), Load("b", "edges", "j")]
        pairs = [("a", "b"), (literals[3], literals[4]), (literals[3], "b")]
        pairs += [("a", literal) for literal in literals[::2]]
        for gives, pair in product(op.result_types(type_), pairs[: 2 if len(op.takes) < 2 else 7]):
            operands = ("c", *pair) if op is Op.SELECT else pair[: len(op.takes)]
            code.append(Compute(result := f"r.{gives}", op, operands))
            for _ in range(1 + (gives is Type.U64)):
                code.append(Compute("word", Op.FTOI if gives is Type.F32 else Op.CAST, (result,)))
                code.append(Store("out", u32(count), "word"))
                if gives is Type.U64:
                    code.append(Compute(result, Op.SHR, (result, Const(gives, 32))))
                count += 1
    variables = [Variable(name, Type.U32) for name in ("i", "j", "word")]
    variables += [Variable("a", type_), Variable("b", type_), Variable("edges", type_, EDGES)]
    variables += [Variable("c", Type.BOOL), *(Variable(f"r.{each}", each) for each in Type)]
    block = Block("entry", tuple(code), Return())
    return Module((block,), tuple(variables), (Buffer("out", Role.OUTPUT, count),))


def every_operation():
    """Returns, for each type, its name, a module of all its operations, and what that computes."""
    cases = []
    for type_ in Type:
        module = on_edges(
            type_, [op for op in PURE if type_ in op.types and op.result_types(type_)]
        )
        cases.append((type_.value, module, expect(module, EDGES**2)))
    return cases


@pytest.mark.parametrize("emitter", [llvm, mlir, spirv, source, xir])
def test_every_emitter_spells_every_operation(emitter):
    assert set(emitter.SPELLINGS) == set(PURE)


@pytest.mark.parametrize(
    ("name", "optimise"),
    [
        *product(["cpu"], [False, True]),
        *product(["wgpu", "vulkan"], [True]),
        pytest.param("cuda", False, marks=pytest.mark.gpu),
        pytest.param("cuda", True, marks=pytest.mark.gpu),
    ],
)
@pytest.mark.parametrize("type_", Type)
def test_devices_agree_with_the_interpreter(name, optimise, type_):
    device, interpreter = device_or_skip(name, optimise=optimise), open_device("interp")
    ops = [op for op in PURE if type_ in op.types and op.result_types(type_)]

    def agree(some):
        validate(module := on_edges(type_, some))
        wanted, found = (run(module, each, instances=EDGES**2) for each in (interpreter, device))
        return not wanted.stopped and found == wanted

    assert agree(ops), [op for op in ops if not agree([op])]


@pytest.mark.parametrize("type_", Type)
def test_the_spirv_interpreter_agrees_with_the_interpreter(type_):
    module = on_edges(type_, [op for op in PURE if type_ in op.types and op.result_types(type_)])
    wanted, launches = expect(module, EDGES**2), [Work([k]).encoded() for k in range(EDGES**2)]
    found = dispatched(render_module(module, ".spv"), launches, wanted.all_before(), 1000)
    assert wanted.difference_in(found) is None


@pytest.mark.parametrize("type_", Type)
def test_xir_that_is_read_back_agrees_with_the_interpreter(type_):
    module = on_edges(type_, [op for op in PURE if type_ in op.types and op.result_types(type_)])
    back = read_xir(render_module(module, ".xir"), module)
    assert expect(back, EDGES**2).outputs == expect(module, EDGES**2).outputs


@needs("gcc", "clang-22")
@pytest.mark.parametrize("suffix", [".c", ".cl", ".cu"])
def test_source_for_the_host_agrees_with_the_interpreter(suffix):
    assert wrong_on_host(every_operation(), suffix, "gcc" if suffix == ".c" else "clang-22") == []


@needs("glslangValidator", "spirv-val")
def test_glsl_agrees_with_the_interpreter():
    assert wrong_on_vulkan(every_operation(), device_or_skip("vulkan")) == []


@needs("mlir-opt-22")
def test_mlir_agrees_with_the_interpreter():
    target = open_target(TargetSpec("mlir"))
    target.runner.expect = lambda module: expect(module, EDGES**2)
    modules = [
        on_edges(type_, [op for op in PURE if type_ in op.types and op.result_types(type_)])
        for type_ in Type
    ]
    assert [verdict.outcome for verdict in target.check_batch(modules)] == [Outcome.PASS] * len(
        Type
    )

"""Luisa cannot be run here, so a small interpreter of the emitted records stands in for it."""

import operator
import re
import struct
from fractions import Fraction

import pytest
from arbitrary import arbitrary

from cfgcut.compiler.emit.xir import emit_xir
from cfgcut.compiler.oracle.interpreter import Interpreter, Status
from cfgcut.compiler.oracle.memory import initial_memory
from cfgcut.compiler.structure import restructure
from cfgcut.fuzz.generator import generate

BITS = {"byte": 8, "short": 16, "int": 32, "long": 64}
OPERATIONS = {
    **{f"binary_{name}": getattr(operator, name) for name in ("add", "sub", "mul")},
    "binary_div": lambda a, b: int(Fraction(a, b)),
    "binary_mod": lambda a, b: a - b * int(Fraction(a, b)),
    "unary_minus": operator.neg,
    "min": min,
    "binary_shift_right": operator.rshift,
    "max": max,
    "binary_bit_and": operator.and_,
    "binary_bit_or": operator.or_,
    "extract": operator.getitem,
    "binary_bit_xor": operator.xor,
    "unary_bit_not": operator.invert,
    "binary_equal": operator.eq,
    "binary_not_equal": operator.ne,
    "binary_less": operator.lt,
    "binary_less_equal": operator.le,
    "binary_shift_left": operator.lshift,
    "select": lambda if_false, if_true, condition: if_true if condition else if_false,
}


def fitted(value, type_):
    if type_ in ("bool", "float"):
        return value % 2 if type_ == "bool" else float(value)
    size = 2 ** BITS[type_.removeprefix("u")]
    lowest = 0 if type_[0] == "u" else -size // 2
    return (int(value) - lowest) % size + lowest


def constant(type_, digits):
    data = bytes.fromhex(digits)
    return struct.unpack("<f", data)[0] if type_ == "float" else int.from_bytes(data, "little")


def stores(module, instance):
    text = emit_xir(module)
    values = {
        int(id_): constant(type_, digits)
        for id_, type_, digits in re.findall(r'constant (\d+) "(\w+)" "(\w+)"', text)
    }
    values |= {int(id_): (instance, 0, 0) for id_ in re.findall(r"special (\d+) dispatch_id", text)}
    functions = {
        int(part.split()[0]): (
            [*map(int, re.findall(r"argument (\d+)", part))],
            int(re.search(r"body (\d+)", part)[1]),
        )
        for part in text.split("\n  function ")[1:]
    }
    buffers = dict(zip(functions[0][0], module.buffers, strict=True))
    blocks, resumes = {}, {}
    for result, block, op, type_, word, numbers in re.findall(
        r'instruction (\d+) (\d+) (\w+) "(.*?)" (\S+) ([-\d ]+)', text
    ):
        count, *rest = map(int, numbers.split())
        blocks.setdefault(int(block), []).append(
            (int(result), op, type_, word, rest[:count], rest[count + 1 :])
        )
        if op == "coro_resume":
            resumes[rest[-1]] = int(block)
    memory, cells, effects = initial_memory(module, instance), {}, []

    def execute(block):
        """The value returned, or None from `unreachable`."""
        while True:
            for result, op, type_, word, ids, aux in blocks[block]:
                given = [values.get(id_, id_) for id_ in ids]
                match op:
                    case "alloca" | "gep":
                        values[result] = (result,) if op == "alloca" else (*given[0], given[1])
                    case "load":
                        values[result] = cells.get(given[0], 0)
                    case "store":
                        cells[given[0]] = given[1]
                    case "arithmetic":
                        values[result] = fitted(OPERATIONS[word](*given), type_)
                    case "cast":
                        values[result] = (
                            int(given[0] != 0) if type_ == "bool" else fitted(given[0], type_)
                        )
                    case "resource_read" | "resource_write":
                        buffer = buffers[ids[0]]
                        first = 0 if buffer.role == "uniform" else instance * buffer.length
                        index = given[1] - first
                        values[result] = memory[buffer.name][index]
                        if op == "resource_write":
                            memory[buffer.name][index] = given[2]
                            effects.append((buffer.name, index, given[2]))
                    case "conditional_branch" | "if":
                        block = ids[1] if given[0] else ids[2]
                    case "indexed_branch" | "switch":
                        cases = aux[1:] if op == "switch" else aux  # a switch's first is its merge
                        block = dict(zip(cases, ids[2:], strict=True)).get(given[0], ids[1])
                    case "branch" | "break" | "continue" | "simple_loop":
                        block = ids[0]
                    case "coro_suspend":
                        block = resumes[aux[0]]
                    case "call":
                        parameters, entry = functions[ids[0]]
                        values.update(zip(parameters, given[1:], strict=True))
                        values[result] = execute(entry)
                        if values[result] is None:
                            return None
                    case "return" | "unreachable":
                        return given[0] if given else None

    execute(functions[0][1])
    return effects


@pytest.mark.parametrize("seed", range(12))
def test_the_kernel_stores_what_the_module_does(seed):
    generated = generate(seed, 15, "mixed")
    compared = 0
    for module in (generated, restructure(generated).module, arbitrary(seed, suspends=True)):
        for instance in range(3):
            trace = Interpreter(module).run(instance, fuel=2000)
            if trace.status in (Status.RETURNED, Status.UNREACHABLE):
                assert stores(module, instance) == list(trace.effects)
                compared += 1
    assert compared >= 6

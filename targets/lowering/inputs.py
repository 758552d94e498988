"""Writes the coroutine that a lowering is given.

It has plain suspends in the kernel and nothing else that is special: events have become branches,
and hints and settings are left out, since cfgcut does the scheduling.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from ...compiler.emit.llvm.coroutines import PooledCoroutine
from ...compiler.ir import (
    Block,
    Compute,
    Const,
    Instruction,
    Jump,
    Module,
    Names,
    Op,
    Operand,
    Store,
    Suspend,
    Type,
    Undef,
    u32,
)
from ...compiler.ir.operations import fitted
from ...compiler.ir.terminators import reads, with_reads
from ...compiler.ir.values import operands, with_operands
from ...compiler.oracle.interpreter import Interpreter
from ...compiler.recipe import PREFIX
from ...compiler.unwinding.flatten import flattened
from ..forms import FORMS, Form, LlvmIr


def coroutine_form(suffix: str, output: str, llvm: int) -> Form:
    """Returns the form of the input to a lowering from one format to another."""
    if suffix in (".ll", ".bc"):
        return _LlvmCoroutine(suffix, llvm, output)

    def emit(module: Module) -> bytes:
        return FORMS[suffix].emit(replace(_prepared(module, suffix, output), settings=()))

    return Form(suffix, emit)


class _LlvmCoroutine(LlvmIr):
    def __init__(self, suffix: str, version: int, output: str) -> None:
        super().__init__(PooledCoroutine(), version, "kernel", suffix)
        self._output = output

    def bundle(self, modules: Mapping[str, Module]) -> bytes:
        return super().bundle({name: self._plain(each) for name, each in modules.items()})

    def choices(self, module: Module) -> dict[str, str]:
        return super().choices(self._plain(module))

    def _plain(self, module: Module) -> Module:
        """Returns the prepared module with no variable that escapes through a global."""
        module = _prepared(module, self.suffix, self._output)
        kept = (each for each in module.settings if not each[0].startswith(f"{PREFIX}escape"))
        return replace(module, settings=tuple(kept))


def _prepared(module: Module, *suffixes: str) -> Module:
    """Returns the module as it is given to a compiler that reads and writes these formats."""
    module = flattened(module)
    module = replace(module, blocks=tuple(map(_without_hint, module.blocks)))
    return _without_poison(module) if ".xir" in suffixes else module


def rounds_a_float(module: Module, instances: int, seeds: Iterable[int], fuel: int) -> bool:
    """Returns whether a float is too large to be exact, in a flattened module as XIR gets it.

    XIR rounds such a float, but the interpreter makes it poison, which may then spoil a packed word
    through no fault of the lowering's.
    """
    rounded: list[Op] = []

    def watched(op: Op, shared: Type, result: Type) -> Callable[[Any, Any], Any]:
        compute = fitted(op, shared, result)

        def noting(left: Any, right: Any) -> Any:
            if (value := compute(left, right)) is None:
                rounded.append(op)
            return value

        return noting if result is Type.F32 else compute

    interpreter = Interpreter(_without_poison(module), meanings=watched)
    for seed, instance in product(seeds, range(instances)):
        interpreter.run(instance, seed, fuel)
    return bool(rounded)


def _without_hint(block: Block) -> Block:
    end = block.terminator
    return replace(block, terminator=Suspend(end.target)) if isinstance(end, Suspend) else block


def _without_poison(module: Module) -> Module:
    """Returns the module with zero in the place of every `undef` and every unwritten variable.

    XIR has no `freeze`. So no lowering could pack a Boolean that may be undefined without spoiling
    the rest of its word, and none should be blamed for that.
    """
    functions = tuple(
        replace(each, body=_zeroed(each.body, each.arity)) for each in module.functions
    )
    return replace(_zeroed(module, 0), functions=functions)


def _zeroed(body: Module, parameters: int) -> Module:
    code: list[Instruction] = []
    for variable in body.variables[parameters:]:
        zero = Const(variable.type, 0)
        if variable.length is None:
            code.append(Compute(variable.name, Op.COPY, (zero,)))
        else:
            code += (Store(variable.name, u32(k), zero) for k in range(variable.length))
    start = Block(Names(body.by_label()).fresh("zero"), tuple(code), Jump(body.entry))
    return replace(body, blocks=(start, *map(_without_undef, body.blocks)))


def _without_undef(block: Block) -> Block:
    def defined(some: Sequence[Operand]) -> tuple[Operand, ...]:
        return tuple(Const(each.type, 0) if isinstance(each, Undef) else each for each in some)

    code = tuple(with_operands(step, defined(operands(step))) for step in block.instructions)
    end = with_reads(block.terminator, defined(reads(block.terminator)))
    return replace(block, instructions=code, terminator=end)

"""Drops unused parameters, from a function, its type and its calls."""

from collections import defaultdict
from collections.abc import Callable, Container

from ...edits import Part
from ..ssa.model import Function, Operand, Program, Statement

_ANY_SIGNATURE = ("OpName", "OpDecorate", "OpEntryPoint", "OpExecutionMode", "OpExtInst")
"""Prefixes of the opcodes that may name a function whatever its parameters are."""


def unused_parameters(program: Program) -> list[str]:
    """A function that is passed as a value, as to OpEnqueueKernel, keeps them all."""
    used: set[Operand | None] = set()
    passed: set[Operand] = set()
    for function in program.functions:
        for statement in function.statements():
            used.update(statement.operands)
        for block in function.blocks.values():
            used.update((block.exit.value, *block.exit.rest))
    for statement in program.statements():
        if not statement.op.startswith(_ANY_SIGNATURE):
            passed.update(statement.operands[statement.op == "OpFunctionCall" :])
    return [
        parameter.result
        for function in program.functions
        if function.definition.result not in passed
        for parameter in _parameters(function)
        if parameter.result and parameter.result not in used
    ]


def _parameters(function: Function) -> list[Statement]:
    return [s for s in function.parameters if s.op == "OpFunctionParameter"]


def parameter_rewriter(
    program: Program, parts: Container[Part], signature: Callable[[list[str]], str]
) -> Callable[[Statement], Statement | None]:
    """Gives each statement as it is without these parameters. `signature` makes a function type."""
    doomed = {parameter for parameter in unused_parameters(program) if parameter in parts}
    places: defaultdict[Operand | None, set[int]] = defaultdict(set)  # among a call's operands
    types = {}
    for function in program.functions:
        definition, parameters = function.definition, _parameters(function)
        for place, parameter in enumerate(parameters, 1):
            if parameter.result in doomed:
                places[definition.result].add(place)
        if definition.result in places:
            kept = (s.type for s in (definition, *parameters) if s.result not in doomed)
            types[definition.result] = signature(list(filter(None, kept)))

    def rewritten(s: Statement) -> Statement | None:
        if s.result in types:
            return s._replace(operands=(*s.operands[:1], types[s.result]))
        if s.op == "OpFunctionCall" and s.operands and (gone := places.get(s.operands[0])):
            return s._replace(operands=tuple(o for i, o in enumerate(s.operands) if i not in gone))
        return None if s.result in doomed else s

    return rewritten

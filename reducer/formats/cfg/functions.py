"""Fewer and simpler functions for a module: dropped, inlined, or with less in their signature."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from ....base.graph import predecessors
from ....compiler import ir
from ....compiler.ir.calls import without_uncalled
from ....compiler.ir.inlining import inline
from ....compiler.ir.renaming import substitute
from ...edits import Aspect, Part
from .control import join
from .flow import names_used, with_code


@dataclass(frozen=True, slots=True)
class FunctionEdit:
    """A part that applies `edit` to one function, and perhaps to one parameter or result of it."""

    edit: Callable[[ir.Module, ir.Function, "FunctionEdit"], ir.Module]
    function: str
    parameter: str = ""
    result: int = 0


def parts(module: ir.Module, aspect: Aspect) -> list[Part]:
    """Lists the edits to functions that belong to an aspect, those to small functions first."""
    functions = sorted(module.functions, key=lambda function: len(function.body.blocks))
    match aspect:
        case Aspect.FUNCTIONS:
            return [FunctionEdit(edit, f.name) for edit in (_drop, _inline) for f in functions]
        case Aspect.ATTRIBUTES:
            return [FunctionEdit(_unhint, f.name) for f in functions if f.inlining]
        case Aspect.ARGUMENTS:
            return [
                *(
                    FunctionEdit(_drop_parameter, f.name, p.name)
                    for f in functions
                    for p in f.parameters
                ),
                *(
                    FunctionEdit(_drop_result, f.name, result=k)
                    for f in functions
                    for k in reversed(range(len(f.results)))
                ),
            ]
    return []


def simplify(module: ir.Module, parts: Sequence[Part]) -> ir.Module:
    """Applies parts that `parts` listed."""
    for part in parts:
        if isinstance(part, FunctionEdit):
            for function in (f for f in module.functions if f.name == part.function):
                module = part.edit(module, function, part)
    return module


def with_bodies(module: ir.Module, bodies: Mapping[str, ir.Module]) -> ir.Module:
    """Returns the module with some bodies replaced. A function goes with the last call to it,
    unless the module already had one that nothing called."""
    if not module.functions:
        return bodies.get("", module)
    functions = tuple(replace(f, body=bodies.get(f.name, f.body)) for f in module.functions)
    edited = replace(bodies.get("", module), functions=functions)
    return without_uncalled(edited) if without_uncalled(module) == module else edited


def with_full_returns(body: ir.Module, results: Sequence[ir.Type]) -> ir.Module:
    """Gives zeros to the bare `return`s that an edit to the graph writes."""
    bare, full = ir.Return(), ir.Return(tuple(ir.Const(type_, 0) for type_ in results))
    blocks = (replace(b, terminator=full) if b.terminator == bare else b for b in body.blocks)
    return replace(body, blocks=tuple(blocks))


def _edited(
    module: ir.Module,
    old: ir.Function,
    new: ir.Function | None,
    at_call: Callable[[ir.Call], Sequence[ir.Instruction]],
) -> ir.Module:
    """Replaces a function by `new`, or deletes it, and replaces each call by what
    `at_call` gives."""

    def change(step: ir.Instruction) -> Sequence[ir.Instruction]:
        return at_call(step) if isinstance(step, ir.Call) and step.callee == old.name else [step]

    functions = filter(None, (new if each is old else each for each in module.functions))
    return replace(module, functions=tuple(functions)).with_bodies(lambda b: with_code(b, change))


def _stand_in(function: ir.Function, call: ir.Call, result: int) -> ir.Instruction:
    """Sets one result of a call to an argument of its type, which keeps it varied, or else to 0."""
    type_ = function.results[result]
    given = zip(call.operands, function.parameters, strict=True)
    value = next((o for o, parameter in given if parameter.type is type_), ir.Const(type_, 0))
    return ir.Compute(call.results[result], ir.Op.COPY, (value,))


def _drop(module: ir.Module, function: ir.Function, _: FunctionEdit) -> ir.Module:
    positions = range(len(function.results))
    return _edited(module, function, None, lambda c: [_stand_in(function, c, k) for k in positions])


def _unhint(module: ir.Module, function: ir.Function, _: FunctionEdit) -> ir.Module:
    return _edited(module, function, replace(function, inlining=None), lambda call: [call])


def _drop_parameter(module: ir.Module, function: ir.Function, change: FunctionEdit) -> ir.Module:
    """Drops a parameter, whose reads become 0. If the body also writes it, it stays as a
    variable."""
    names = [parameter.name for parameter in function.parameters]
    if change.parameter not in names:
        return module
    at, variables = names.index(change.parameter), function.body.variables
    body = substitute(function.body, {change.parameter: ir.Const(variables[at].type, 0)})
    stays = variables[at : at + 1] if change.parameter in names_used(body) else ()
    body = replace(body, variables=(*variables[:at], *variables[at + 1 :], *stays))
    return _edited(
        module,
        function,
        replace(function, body=body, arity=function.arity - 1),
        lambda call: [replace(call, operands=call.operands[:at] + call.operands[at + 1 :])],
    )


def _drop_result(module: ir.Module, function: ir.Function, change: FunctionEdit) -> ir.Module:
    """Drops a result. At each call, the variable that took it keeps the value that it had
    before."""
    at = change.result
    if at >= len(function.results):
        return module
    blocks = []
    for block in function.body.blocks:
        end = block.terminator
        if isinstance(end, ir.Return):
            end = ir.Return(end.values[:at] + end.values[at + 1 :])
        blocks.append(replace(block, terminator=end))
    body = replace(function.body, blocks=tuple(blocks))
    return _edited(
        module,
        function,
        replace(function, body=body, results=function.results[:at] + function.results[at + 1 :]),
        lambda call: [replace(call, results=call.results[:at] + call.results[at + 1 :])],
    )


def _inline(module: ir.Module, function: ir.Function, _: FunctionEdit) -> ir.Module:
    others = tuple(each for each in module.functions if each is not function)
    return replace(module, functions=others).with_bodies(lambda body: _inlined(body, function))


def _inlined(body: ir.Module, function: ir.Function) -> ir.Module:
    """Inlines each call, and joins the blocks that only the call had kept apart."""
    body, seams = inline(body, function)
    if not seams:
        return body
    sources = predecessors({block.label: ir.successors(block.terminator) for block in body.blocks})
    return join(body, frozenset(label for label in seams if len(sources[label]) == 1))

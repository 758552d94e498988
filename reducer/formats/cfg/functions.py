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
class Change:
    edit: Callable[[ir.Module, ir.Function, "Change"], ir.Module]
    function: str
    parameter: str = ""
    result: int = 0


def parts(module: ir.Module, aspect: Aspect) -> list[Part]:
    functions = sorted(module.functions, key=lambda function: len(function.body.blocks))
    match aspect:
        case Aspect.FUNCTIONS:
            return [Change(edit, f.name) for edit in (_drop, _inline) for f in functions]
        case Aspect.ATTRIBUTES:
            return [Change(_unhint, f.name) for f in functions if f.inlining]
        case Aspect.ARGUMENTS:
            return [
                *(Change(_drop_parameter, f.name, p.name) for f in functions for p in f.parameters),
                *(
                    Change(_drop_result, f.name, result=k)
                    for f in functions
                    for k in reversed(range(len(f.results)))
                ),
            ]
    return []


def simplify(module: ir.Module, parts: Sequence[Part]) -> ir.Module:
    for part in parts:
        if isinstance(part, Change):
            for function in (f for f in module.functions if f.name == part.function):
                module = part.edit(module, function, part)
    return module


def with_bodies(module: ir.Module, bodies: Mapping[str, ir.Module]) -> ir.Module:
    """The module with these bodies replaced. A function goes with the last call to it."""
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
    def change(step: ir.Instruction) -> Sequence[ir.Instruction]:
        return at_call(step) if isinstance(step, ir.Call) and step.callee == old.name else [step]

    functions = filter(None, (new if each is old else each for each in module.functions))
    return replace(module, functions=tuple(functions)).with_bodies(lambda b: with_code(b, change))


def _stand_in(function: ir.Function, call: ir.Call, result: int) -> ir.Instruction:
    """An argument of the right type, which keeps the result varied, or else 0."""
    type_ = function.results[result]
    given = zip(call.operands, function.parameters, strict=True)
    value = next((o for o, parameter in given if parameter.type is type_), ir.Const(type_, 0))
    return ir.Compute(call.results[result], ir.Op.COPY, (value,))


def _drop(module: ir.Module, function: ir.Function, _: Change) -> ir.Module:
    positions = range(len(function.results))
    return _edited(module, function, None, lambda c: [_stand_in(function, c, k) for k in positions])


def _unhint(module: ir.Module, function: ir.Function, _: Change) -> ir.Module:
    return _edited(module, function, replace(function, inlining=None), lambda call: [call])


def _drop_parameter(module: ir.Module, function: ir.Function, change: Change) -> ir.Module:
    """The parameter's reads become 0. If the body also writes it, it stays as a variable."""
    names = [parameter.name for parameter in function.parameters]
    if change.parameter not in names:
        return module
    at, own = names.index(change.parameter), function.body.variables
    body = substitute(function.body, {change.parameter: ir.Const(own[at].type, 0)})
    stays = own[at : at + 1] if change.parameter in names_used(body) else ()
    body = replace(body, variables=(*own[:at], *own[at + 1 :], *stays))
    return _edited(
        module,
        function,
        replace(function, body=body, arity=function.arity - 1),
        lambda call: [replace(call, operands=call.operands[:at] + call.operands[at + 1 :])],
    )


def _drop_result(module: ir.Module, function: ir.Function, change: Change) -> ir.Module:
    """At each call, the variable that took this result keeps the value that it had before."""
    if (at := change.result) >= len(function.results):
        return module
    blocks = (
        replace(block, terminator=ir.Return(end.values[:at] + end.values[at + 1 :]))
        if isinstance(end := block.terminator, ir.Return)
        else block
        for block in function.body.blocks
    )
    body = replace(function.body, blocks=tuple(blocks))
    return _edited(
        module,
        function,
        replace(function, body=body, results=function.results[:at] + function.results[at + 1 :]),
        lambda call: [replace(call, results=call.results[:at] + call.results[at + 1 :])],
    )


def _inline(module: ir.Module, function: ir.Function, _: Change) -> ir.Module:
    others = tuple(each for each in module.functions if each is not function)
    return replace(module, functions=others).with_bodies(lambda body: _inlined(body, function))


def _inlined(body: ir.Module, function: ir.Function) -> ir.Module:
    """Inlines each call, and joins the blocks that only the call had kept apart."""
    body, seams = inline(body, function)
    if not seams:
        return body
    sources = predecessors({block.label: ir.successors(block.terminator) for block in body.blocks})
    return join(body, frozenset(label for label in seams if len(sources[label]) == 1))

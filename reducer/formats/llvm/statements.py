"""Fewer and simpler instructions, operands and arguments.

A part names its function and an instruction's key, so it outlives other edits.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...edits import Part
from ...graph import distances
from .instructions import PADS, PURE, Instruction
from .model import Block, Function, Module, Parameter, Phi
from .repair import repair
from .symbols import without_orphans
from .syntax import closing, split, zero


class Site(NamedTuple):
    """Deletes an instruction, or an argument."""

    function: str
    key: str


class ToArgument(NamedTuple):
    function: str
    key: str


class ToZero(NamedTuple):
    function: str
    key: str


def _values(function: Function) -> Iterator[Instruction | Phi]:
    for block in function.blocks:
        yield from block.phis
        yield from (step for step in block.body if step.opcode not in PADS)


def statements(module: Module) -> list[Site]:
    return [Site(f.name, value.key) for f in module.functions.values() for value in _values(f)]


def effects(module: Module) -> list[Site]:
    """The unused values first, since they are the least likely to matter."""
    unused, others = [], []
    for function in module.functions.values():
        for value in _values(function):
            if value.key not in function.needed:
                unused.append(Site(function.name, value.key))
            elif not value.is_pure:
                others.append(Site(function.name, value.key))
    return unused + others


def rewrites(module: Module) -> list[Part]:
    arguments: list[Part] = []
    zeros: list[Part] = []
    for function in module.functions.values():
        conditions = {block.terminator.condition for block in function.blocks}
        is_free = _call_sites(module, function) == 0
        for value in _values(function):
            if value.key in function.used and zero(value.type):
                if is_free:
                    arguments.append(ToArgument(function.name, value.key))
                if value.key not in conditions and zero(value.type) != "null":
                    zeros.append(ToZero(function.name, value.key))
    return arguments + zeros


def simplify(module: Module, parts: Sequence[Part], sweep: bool = True) -> Module | None:
    by_function: dict[str, dict[str, Part]] = {}
    for part in parts:
        if isinstance(part, Site | ToArgument | ToZero) and part.function in module.functions:
            by_function.setdefault(part.function, {}).setdefault(part.key, part)
    functions = []
    for name, chosen in by_function.items():
        old = module.functions[name]
        new = repair(_simplified(old, chosen), old, module.dialect, sweep)
        if new is None or _real_conditions(new) < _real_conditions(old):
            return None
        functions.append(new)
    return without_orphans(module.with_functions(functions), module)


def _real_conditions(function: Function) -> int:
    """How many branches and switches decide on something that is not computed from constants."""
    sources = [parameter.name for parameter in function.parameters]
    users = defaultdict[str, list[str]](list)
    for key, value in function.definitions.items():
        if value.opcode not in PURE or value.opcode in ("load", "alloca"):
            sources.append(key)
        for name in value.uses:
            users[name].append(key)
    varying = distances(users, sources)
    return sum(block.terminator.condition in varying for block in function.blocks)


def _simplified(function: Function, chosen: dict[str, Part]) -> Function:
    parameters, zeros = list(function.parameters), {}
    for key, part in chosen.items():
        type_ = function.definitions[key].type if key in function.definitions else None
        if isinstance(part, ToArgument) and type_:
            parameters.append(Parameter(type_, key, added=True))
        elif isinstance(part, ToZero) and (constant := zero(type_)):
            zeros[key] = constant

    def zeroed(phi: Phi) -> Phi:
        return phi.with_incoming({s: zeros.get(value, value) for s, value in phi.incoming.items()})

    def stays(step: Instruction) -> bool:
        is_marker = step.is_debug or step.callee.startswith("@llvm.lifetime.")
        return step.key not in chosen and not (is_marker and chosen.keys() & step.uses)

    return replace(function, parameters=tuple(parameters)).with_blocks(
        Block(
            block.label,
            tuple(zeroed(phi) for phi in block.phis if phi.key not in chosen),
            tuple(step.substituted(zeros) for step in block.body if stays(step)),
            block.terminator.substituted(zeros),
        )
        for block in function.blocks
    )


def _call_sites(module: Module, function: Function) -> int | None:
    """None if the signature must stay: an entry point's, or one whose address is taken."""
    name = function.name
    if name in module.entry_points or name == "@main" or "musttail" in function.code:
        return None
    sites = 0
    for user in module.users.get(name, ()):
        if not isinstance(user, Function) or "musttail" in user.code or name in user.tail:
            return None
        for value in user.definitions.values():
            if isinstance(value, Phi):
                if name in value.incoming.values():
                    return None
            elif name in value.code:
                if value.callee != name or value.code.count(name) > 1 or function.variadic:
                    return None
                sites += 1
    return sites


def unused_arguments(module: Module) -> list[Site]:
    sites = []
    for function in module.functions.values():
        unused = [p.name for p in function.parameters if p.name not in function.used]
        if unused and _call_sites(module, function) is not None:
            sites += [Site(function.name, name) for name in unused]
    return sites


def drop_arguments(module: Module, parts: Sequence[Part]) -> Module:
    chosen = set(parts)
    positions = {
        name: {k for k, p in enumerate(function.parameters) if Site(name, p.name) in chosen}
        for name, function in module.functions.items()
    }

    def call(step: Instruction) -> Instruction:
        if not positions.get(step.callee):
            return step
        start = step.code.index("(", step.code.index(step.callee) + len(step.callee))
        end = closing(step.code, start) - 1
        arguments = split(step.code[start + 1 : end])
        kept = [code for k, code in enumerate(arguments) if k not in positions[step.callee]]
        return step.rewritten(step.code[: start + 1] + ", ".join(kept) + step.code[end:])

    functions = []
    for name, function in module.functions.items():
        if positions[name] or any(positions.get(symbol) for symbol in function.symbols):
            kept = [p for k, p in enumerate(function.parameters) if k not in positions[name]]
            blocks = (
                block._replace(body=tuple(map(call, block.body)), terminator=call(block.terminator))
                for block in function.blocks
            )
            functions.append(replace(function, parameters=tuple(kept)).with_blocks(blocks))
    return module.with_functions(functions)

"""Calls, and the stand-ins for functions that are only declared.

A stand-in returns the next of a stream of inputs, writes nothing, and is recorded. One that is
declared to have no effect may be moved or dropped, so it is a function of its arguments instead.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ..formats.llvm.syntax import returned_type, unmask
from ..formats.ssa.model import Statement
from . import intrinsics, library
from .module import Module, signature_of
from .promises import check_of, ranges, within_range
from .types import Type
from .values import (
    OPEN,
    Exited,
    Operation,
    Pointer,
    Undefined,
    Unsupported,
    Unsure,
    Value,
    doubt,
    settled,
)

if TYPE_CHECKING:
    from .machine import Machine

_CONVENTION = re.compile(
    r"\b(?:(?!ccc)\w+cc|cc ?\d+|(?:amdgpu|spir|ptx)_\w+|\w+_(?:vectorcall|vector_pcs))\b"
)
_NO_TRACE = re.compile(
    r"\b(?:readnone|readonly|argmemonly)\b|\bmemory\((?![^)]*inaccessiblemem: (?:read)?write)"
    r"(?:(?!(?:read)?write\b)|(?=[^)]*inaccessiblemem))"
)
"""A function that cannot write memory of its own, where a count of its calls could be kept."""
_MAY_NOT_READ = re.compile(r"\b(?:memory|readnone|writeonly|sret|inaccessiblemem\w+|argmemonly)\b")
_NO_RETURN = re.compile(r"@(?:_?exit|_Exit|abort|__assert_fail)")
_SEEN_BYTES = 64


class Call(NamedTuple):
    """To a stand-in."""

    name: str
    types: Sequence[Type]
    arguments: tuple[Value, ...]
    seen: tuple[list[Value], ...]  # the first bytes behind each pointer that it may read
    result_type: Type
    result: Value


class Signature(NamedTuple):
    before: str  # the convention, and the result with its attributes
    parameters: list[str]
    after: str  # the function's attributes


def has_effect(module: Module, name: str) -> bool:
    return not _NO_TRACE.search(_declared(module, name).after)


def call(module: Module, statement: Statement) -> Operation:
    """Takes the machine, the callee and the arguments."""
    site = Signature(*signature_of(module.expanded(statement.form.text), "%s"))
    if "[" in site.after and re.search(r'\[\s*"(?!convergencectrl")', unmask(site.after)):
        raise Unsupported("an operand bundle")
    site = site._replace(parameters=[each for each in site.parameters if "%s" in each])
    types = [module.types[each] for each in statement.form.types[1 : 1 + statement.form.arguments]]
    result = module.types[returned_type(statement.type or "void")]
    site = site._replace(before=f"{site.before} {statement.note}")

    @cache
    def bound(name: str) -> Operation:
        callee = _declared(module, name)
        is_variadic = callee.parameters[-1:] == ["..."]
        expected = [each for each in callee.parameters if each != "..." and "metadata" not in each]
        given = types[: len(expected)] if is_variadic else types
        if [*map(module.types.first, (callee.before, *expected))] != [result, *given]:
            raise Unsure(f"calls {unmask(name)} with other types than its own")
        if _CONVENTION.findall(callee.before) != _CONVENTION.findall(site.before):
            raise Undefined(f"calls {unmask(name)} with the wrong calling convention")
        pairs = zip(site.parameters, [*expected, *[""] * len(types)], strict=False)
        both = Signature(
            f"{site.before} {callee.before}", [*map(" ".join, pairs)], site.after + callee.after
        )
        run = _callee(module, name, both, types, result)
        return _checked(module, _checked(module, run, callee, types, result), site, types, result)

    def run(machine: "Machine", callee: Value, *arguments: Value) -> Value:
        region = settled(callee, "calls").region
        if not (region and module.is_function(region.name)) or callee.offset:
            raise Unsure("calls through a pointer that is none of the module's functions")
        return bound(region.name)(machine, *arguments[: len(types)])

    return run


def enter(machine: "Machine", name: str) -> Value:
    """Calls a function with inputs for its arguments."""
    module = machine.module
    callee = _declared(module, name)
    parameters = [each for each in callee.parameters if each != "..."]
    types, result = [*map(module.types.first, parameters)], module.types.first(callee.before)
    for place, (code, type_) in enumerate(zip(parameters, types, strict=True), 1):
        value = machine.inputs.value(f"argument {place}", type_)
        machine.arguments.append(within_range(value, ranges(code, module), type_))
    run = _checked(module, _callee(module, name, callee, types, result), callee, types, result)
    return run(machine, *machine.arguments)


def _declared(module: Module, name: str) -> Signature:
    if function := module.functions.get(name):
        head = function.definition.form
        parameters = [each.form.text for each in function.parameters] + ["..."] * head.variadic
        return Signature(head.before, parameters, module.expanded(head.after))
    return Signature(*signature_of(module.expanded(module.declarations[name]), name))


def _checked(
    module: Module, run: Operation, signature: Signature, types: Sequence[Type], result: Type
) -> Operation:
    # The alignment of a `byval` is that of the copy.
    codes = ("" if "byval" in code else code for code in signature.parameters)
    found = (check_of(code, type_, module) for code, type_ in zip(codes, types, strict=False))
    checks = [(place, check) for place, check in enumerate(found) if check]
    last = check_of(signature.before, result, module)

    def checked(machine: "Machine", *arguments: Value) -> Value:
        values = list(arguments)
        for place, check in checks:
            values[place] = check(machine.memory, values[place])
        value = run(machine, *values)
        return last(machine.memory, value) if last else value

    return checked if checks or last else run


def _callee(
    module: Module, name: str, both: Signature, types: Sequence[Type], result: Type
) -> Operation:
    flags = both.before.split()
    if name.startswith("@llvm."):
        if pure := intrinsics.pure(name, flags, types, result):
            return lambda machine, *arguments: pure(*arguments)
        return intrinsics.effectful(name, result)
    function = module.functions.get(name)
    if function and re.search(r"\b(?:internal|private)\b", both.before):
        known = None
    elif (known := library.function(name, flags, types, result)) and function:
        raise Unsupported(f"{name}, which LLVM takes for the library's function of that name")
    if function is None:
        return known or _stand_in(module, name, both, types, result)
    copied = [
        (place, module.types.first(code.partition("byval(")[2]), code)
        for place, code in enumerate(both.parameters)
        if "byval(" in code
    ]

    def run(machine: "Machine", *arguments: Value) -> Value:
        values, height = list(arguments), len(machine.stack)
        for place, type_, code in copied:
            align = max([type_.align, *map(int, re.findall(r"\balign (\d+)", code))])
            copy = machine.allocate("a byval copy", type_.stride, align)
            values[place] = library.move(machine, copy, values[place], type_.stride)
        value = machine.execute(function, values)
        machine.unwind(height)
        return value

    return run


def _stand_in(
    module: Module, name: str, both: Signature, types: Sequence[Type], result: Type
) -> Operation:
    allowed = ranges(both.before, module)
    ends = "noreturn" in both.after or _NO_RETURN.fullmatch(name)
    reads = [not _MAY_NOT_READ.search(f"{code} {both.after}") for code in both.parameters]

    def drawn(machine: "Machine", key: str) -> Value:
        return within_range(machine.inputs.value(key, result, is_stream=True), allowed, result)

    def pure(machine: "Machine", *arguments: Value) -> Value:
        if result.kind == "pointer" or any(type(each) not in (int, float) for each in arguments):
            is_defined = all(type(each) in (int, float, Pointer) for each in arguments)
            return result.filled(OPEN if is_defined else doubt(*arguments))
        key = f"{unmask(name)}({', '.join(map(repr, arguments))})"
        machine.inputs.read[key] = result, drawn(machine, key)
        return machine.inputs.read[key][1]

    def recorded(machine: "Machine", *arguments: Value) -> Value:
        seen = tuple(
            _behind(machine, each) if may_read else []
            for each, may_read in zip(arguments, reads, strict=True)
        )
        value = drawn(machine, f"result {len(machine.calls) + 1}")
        machine.calls.append(Call(unmask(name), types, arguments, seen, result, value))
        if ends:
            raise Exited(unmask(name))
        return value

    return pure if _NO_TRACE.search(both.after) and not ends else recorded


def _behind(machine: "Machine", pointer: Value) -> list[Value]:
    """Input memory is left alone, since to look would settle it as bytes of no type."""
    if type(pointer) is not Pointer or not pointer.region or not pointer.is_inside(1):
        return []
    if pointer.region.is_input or pointer.region in machine.memory.freed:
        return []
    return machine.memory.read(pointer, min(_SEEN_BYTES, pointer.region.size - pointer.offset))

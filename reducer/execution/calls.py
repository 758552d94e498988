"""Calls: to the module's own functions, to intrinsics, to the C library and to stand-ins."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial

from ..formats.llvm.syntax import returned_type, unmask
from ..formats.ssa.model import Function, Statement
from . import coroutines, floats, gpu, intrinsics, library
from .allowed import CONVENTION, REFUSED
from .checks import check_of, pointee, ranges, within_range
from .launch import is_for_a_gpu
from .module import FunctionHead, LoadedModule, is_intrinsic, signature_of
from .stand_ins import stand_in
from .state import RunState
from .types import SizedType
from .values import (
    NULL,
    Operation,
    Pointer,
    UndefinedBehaviour,
    Unsupported,
    Unsure,
    Value,
    settled,
)

_EXCLUSIVE = re.compile(r"\b(?:noalias|sret|byval|byref|writable|dead_on_\w+|initializes)\b")
"""A compiler may assume that no other pointer leads where a parameter with one of these does."""


def call(module: LoadedModule, statement: Statement) -> Operation:
    """Returns the operation of a call instruction, which takes the machine, the callee and the
    arguments."""
    site = signature_of(module.expanded(statement.form.text), "%s")
    has_bundle = "[" in site.after and re.search(r'\[\s*"(?!convergencectrl")', unmask(site.after))
    if "..." in site.parameters:
        raise Unsupported("a call that passes its own `...` on")
    site = site._replace(parameters=[each for each in site.parameters if "%s" in each])
    types = [module.types[each] for each in statement.form.types[1 : 1 + statement.form.arguments]]
    result = module.types[returned_type(statement.type or "void")]
    site = site._replace(before=f"{site.before} {statement.note}")

    @cache
    def bound(name: str) -> Operation:
        """Returns the operation for one callee, after checking that the call fits its head."""
        # The bundles of an assumption are promises, which are removed rather than checked.
        if has_bundle and name != "@llvm.assume":
            raise Unsupported("an operand bundle")
        is_undeclared = is_intrinsic(name) and name not in module.declarations
        callee = _as_called(site, types, result) if is_undeclared else module.signature(name)
        is_variadic = callee.parameters[-1:] == ["..."]
        expected = [each for each in callee.parameters if each != "..." and "metadata" not in each]
        given = types[: len(expected)] if is_variadic else types
        if [*map(module.types.first, (callee.before, *expected))] != [result, *given]:
            raise Unsure(f"calls {unmask(name)} with other types than its own")
        if CONVENTION.findall(callee.before) != CONVENTION.findall(site.before):
            raise UndefinedBehaviour(f"calls {unmask(name)} with the wrong calling convention")
        pairs = list(
            zip(site.parameters, [*expected, *site.parameters[len(expected) :]], strict=True)
        )
        if any(_copied(module, passed) != _copied(module, taken) for passed, taken in pairs):
            raise Unsure(f"calls {unmask(name)} with another `byval` than its own")
        both = FunctionHead(
            f"{site.before} {callee.before}",
            [*map(" ".join, pairs)],
            f"{site.after} {callee.after}",
        )
        run = _with_flags(_callee(module, name, both, types, result), name, site)
        return _checked(module, run, [site, callee], types, result)

    @cache
    def outside(name: str) -> Operation:
        """Returns the operation for a drawn pointer, which leads to a function of the caller's."""
        run = _with_copies(module, stand_in(module, name, site, types, result), site.parameters)
        return _checked(module, _with_flags(run, name, site), [site], types, result)

    def run(machine: RunState, callee: Value, *arguments: Value) -> Value:
        region = callee.region if type(callee) is Pointer else settled(callee, "calls").region
        if region and module.is_function(region.name) and not callee.offset:
            machine.called.add(region.name)
            return bound(region.name)(machine, *arguments[: len(types)])
        if coroutines.is_entry_point(callee):
            return coroutines.enter(machine, callee, *arguments)
        if callee == NULL:
            raise UndefinedBehaviour("calls null")
        if region and region.name.startswith("<") and not callee.offset and not has_bundle:
            return outside(region.name)(machine, *arguments[: len(types)])
        raise Unsure("calls through a pointer that is none of the module's functions")

    return run


def _as_called(site: FunctionHead, types: Sequence[SizedType], result: SizedType) -> FunctionHead:
    """Returns the head of an intrinsic that is not declared, which LLVM takes from its call."""
    convention = " ".join(CONVENTION.findall(site.before))
    return FunctionHead(f"{convention} {result.text}", [each.text for each in types], "")


def entry_call(machine: RunState, name: str) -> Callable[[], Value]:
    """Draws the arguments of a function, and returns what calls it with them."""
    module, inputs = machine.module, machine.inputs
    if name not in module.entry_calls:
        callee = module.signature(name)
        parameters = [each for each in callee.parameters if each != "..."]
        types, result = [*map(module.types.first, parameters)], module.types.first(callee.before)
        run = _checked(
            module, _callee(module, name, callee, types, result), [callee], types, result
        )
        drawn = [
            (type_, ranges(code, module), type_.kind == "pointer" and _EXCLUSIVE.search(code))
            for code, type_ in zip(parameters, types, strict=True)
        ]
        module.entry_calls[name] = run, drawn
    run, drawn = module.entry_calls[name]
    for place, (type_, allowed, is_exclusive) in enumerate(drawn, 1):
        key = f"argument {place}"
        if is_exclusive:
            inputs.placement.pointer(key, type_, is_exclusive=True)
        value = within_range(inputs.value(key, type_), allowed, type_)
        machine.arguments.append(inputs.choose(key, type_, value))
    return partial(run, machine, *machine.arguments)


def _copied(module: LoadedModule, parameter: str) -> SizedType | None:
    """Returns the type of which a `byval` parameter passes a copy."""
    return pointee(parameter, module) if re.search(r"\bbyval\b", parameter) else None


def _with_flags(run: Operation, name: str, site: FunctionHead) -> Operation:
    """Applies a call's `nnan` and `ninf`, which hold whatever is called."""
    flags = floats.FINITE_ONLY.intersection(site.before.split())
    if not flags or intrinsics.applies_flags(name):
        return run
    return lambda machine, *values: floats.poisoned_by(flags, run(machine, *values), values)


def _checked(
    module: LoadedModule,
    run: Operation,
    heads: Sequence[FunctionHead],
    types: Sequence[SizedType],
    result: SizedType,
) -> Operation:
    """Wraps a call in the checks of the attributes on its arguments and its result."""
    found = (
        (place, check_of(code, type_, module))
        for head in heads
        for place, (code, type_) in enumerate(zip(head.parameters, types, strict=False))
    )
    checks = [(place, check) for place, check in dict.fromkeys(found) if check]
    of_result = (check_of(head.before, result, module) for head in reversed(heads))
    last = [check for check in dict.fromkeys(of_result) if check]

    def checked(machine: RunState, *arguments: Value) -> Value:
        values = list(arguments)
        for place, check in checks:
            values[place] = check(machine.memory, values[place])
        value = run(machine, *values)
        for check in last:
            value = check(machine.memory, value)
        return value

    return checked if checks or last else run


def _callee(
    module: LoadedModule,
    name: str,
    both: FunctionHead,
    types: Sequence[SizedType],
    result: SizedType,
) -> Operation:
    """Returns what runs a function: an intrinsic, the module's own, the C library's or a stand-in.

    `both` has the attributes of the call and of the callee together.
    """
    if refused := REFUSED.search(" ".join([*both.parameters, both.after])):
        raise Unsupported(f"a function with `{refused[0]}`")
    flags = both.before.split()
    if name.startswith("@llvm."):
        if pure := intrinsics.pure(name, flags, types, result):
            return lambda machine, *arguments: pure(*arguments)
        return intrinsics.effectful(name, result)
    if function := module.functions.get(name):
        return _with_copies(module, _defined(module, function, both.parameters), both.parameters)
    run = library.function(name, flags, types, result)
    if run is None:
        run = stand_in(module, name, both, types, result)
        if is_for_a_gpu(module):
            run = gpu.opencl_function(name, flags, types, result, run) or run
    return _with_copies(module, run, both.parameters)


def _defined(module: LoadedModule, function: Function, parameters: Sequence[str]) -> Operation:
    """Returns what runs one of the module's own functions."""
    promised = [place for place, code in enumerate(parameters) if "dereferenceable" in code]
    if coroutines.is_part(function.name):  # which LLVM itself lets free its frame
        promised = []
    is_coroutine = coroutines.is_unsplit(module, function.name)

    def run(machine: RunState, *arguments: Value) -> Value:
        if is_coroutine:
            value = coroutines.call(machine, function, arguments)
        else:
            value = machine.execute(function, arguments)
        for place in () if machine.inputs.is_settled else promised:  # a source's promises
            # LLVM takes the promise to hold until the function returns, and loads where it likes.
            pointer = arguments[place]
            if type(pointer) is Pointer and pointer.region in machine.memory.freed:
                raise Unsure("frees an argument that is `dereferenceable`")
        return value

    return run


def _with_copies(module: LoadedModule, run: Operation, parameters: Sequence[str]) -> Operation:
    """Gives a function a copy of each `byval` argument."""
    copies = []
    for place, code in enumerate(parameters):
        if type_ := _copied(module, code):
            stated = map(int, re.findall(r"\balign (\d+)", code))
            copies.append((place, type_.stride, max(stated, default=type_.align)))

    def copying(machine: RunState, *arguments: Value) -> Value:
        if machine.resuming:  # the call has its copies already
            return run(machine, *arguments)
        values, height = list(arguments), len(machine.stack)
        for place, size, align in copies:
            copy = machine.allocate("a byval copy", size, align)
            values[place] = library.move(machine, copy, values[place], size)
        value = run(machine, *values)
        machine.unwind(height)
        return value

    return copying if copies else run

"""Calls: to the module's own functions, to intrinsics, to the C library and to stand-ins."""

import re
from collections.abc import Sequence
from functools import cache

from ..formats.llvm.syntax import returned_type, unmask
from ..formats.ssa.model import Function, Statement
from . import floats, intrinsics, library
from .allowed import CONVENTION, REFUSED
from .checks import check_of, pointee, ranges, within_range
from .module import FunctionHead, LoadedModule, signature_of
from .stand_ins import stand_in
from .state import RunState
from .types import SizedType
from .values import Operation, Pointer, UndefinedBehaviour, Unsupported, Unsure, Value, settled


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
        callee = module.signature(name)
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
        return _checked(module, _checked(module, run, callee, types, result), site, types, result)

    def run(machine: RunState, callee: Value, *arguments: Value) -> Value:
        region = settled(callee, "calls").region
        if not (region and module.is_function(region.name)) or callee.offset:
            raise Unsure("calls through a pointer that is none of the module's functions")
        machine.called.add(region.name)
        return bound(region.name)(machine, *arguments[: len(types)])

    return run


def enter(machine: RunState, name: str) -> Value:
    """Calls a function with inputs for its arguments."""
    module, inputs = machine.module, machine.inputs
    callee = module.signature(name)
    parameters = [each for each in callee.parameters if each != "..."]
    types, result = [*map(module.types.first, parameters)], module.types.first(callee.before)
    for place, (code, type_) in enumerate(zip(parameters, types, strict=True), 1):
        value = within_range(inputs.value(f"argument {place}", type_), ranges(code, module), type_)
        machine.arguments.append(inputs.choose(f"argument {place}", type_, value))
    run = _checked(module, _callee(module, name, callee, types, result), callee, types, result)
    return run(machine, *machine.arguments)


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
    signature: FunctionHead,
    types: Sequence[SizedType],
    result: SizedType,
) -> Operation:
    """Wraps a call in the checks of the attributes on its arguments and its result."""
    parameters = zip(signature.parameters, types, strict=False)
    found = (check_of(code, type_, module) for code, type_ in parameters)
    checks = [(place, check) for place, check in enumerate(found) if check]
    last = check_of(signature.before, result, module)

    def checked(machine: RunState, *arguments: Value) -> Value:
        values = list(arguments)
        for place, check in checks:
            values[place] = check(machine.memory, values[place])
        value = run(machine, *values)
        return last(machine.memory, value) if last else value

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
    if intrinsics.is_barrier(name):
        return intrinsics.pass_barrier
    if name.startswith("@llvm."):
        if pure := intrinsics.pure(name, flags, types, result):
            return lambda machine, *arguments: pure(*arguments)
        return intrinsics.effectful(name, result)
    if function := module.functions.get(name):
        return _with_copies(module, _defined(function, both.parameters), both.parameters)
    known = library.function(name, flags, types, result)
    return _with_copies(
        module, known or stand_in(module, name, both, types, result), both.parameters
    )


def _defined(function: Function, parameters: Sequence[str]) -> Operation:
    """Returns what runs one of the module's own functions, and frees its allocas afterwards."""
    promised = [place for place, code in enumerate(parameters) if "dereferenceable" in code]

    def run(machine: RunState, *arguments: Value) -> Value:
        height = len(machine.stack)
        value = machine.execute(function, arguments)
        for pointer in (arguments[place] for place in promised):
            # LLVM takes the promise to hold until the function returns, and loads where it likes.
            if type(pointer) is Pointer and pointer.region in machine.memory.freed:
                raise Unsure("frees an argument that is `dereferenceable`")
        machine.unwind(height)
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
        values, height = list(arguments), len(machine.stack)
        for place, size, align in copies:
            copy = machine.allocate("a byval copy", size, align)
            values[place] = library.move(machine, copy, values[place], size)
        value = run(machine, *values)
        machine.unwind(height)
        return value

    return copying if copies else run

"""Reads a whole file of XIR: its kernel, its interface and its callables."""

from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

from ....base.text import decode
from ....compiler import ir
from ....compiler.emit.xir import identifier
from ....compiler.errors import InvalidModule
from ....compiler.ir import Buffer, Module, Names
from ....compiler.ir.unwinding import DESTROY_AFTER
from ....compiler.ir.validate import MAX_CALL_DEPTH, validate
from ....reducer.errors import FormatError
from ....reducer.formats.ssa.model import Function, Program
from ....reducer.formats.xir.reader import Reader, name_in
from ..ssa import ssa_violations
from .errors import PATH, OtherInterface, invalid_xir, unsupported
from .function import FunctionReader, stem
from .values import VOID, Body, Scalar, Value, global_value, scalar_type, word_of


def read_xir(data: bytes, like: Module) -> Module:
    """Returns the module that XIR interchange text means.

    `like` gives the interface, which XIR does not state: the roles and lengths of the buffers, and
    the settings. The kernel's arguments are those buffers, by name, or if the names were dropped
    or changed, in order. Instance `i` owns the words from `i * length`, as `emit_xir` has it.

    A callable that takes only values becomes a function. Any other is inlined.

    Raises `InvalidModule` if the text is not valid XIR or has another interface, which is the fault
    of what wrote it. Raises `UnsupportedXir` for anything whose meaning cfgcut does not know.
    """
    program = _program(data)
    for function in program.bodies().values():
        for _, cause in ssa_violations(function):
            raise invalid_xir(cause)
    module = _ModuleReader(program).read(like)
    try:
        validate(module)
    except InvalidModule as error:
        raise invalid_xir(error.cause) from None
    return module


def argument_names(data: bytes) -> list[str]:
    """Returns the names of the kernel's arguments, or raises `InvalidModule`."""
    kernels = (f for f in _program(data).functions if word_of(f.definition) == "kernel")
    return [name_in(each.note) for kernel in kernels for each in kernel.parameters]


@lru_cache(maxsize=1)  # `read_xir` often follows `argument_names`
def _program(data: bytes) -> Program:
    try:
        return Reader(decode(data, PATH, InvalidModule), PATH).program()
    except FormatError as error:
        raise InvalidModule(error.cause, PATH, error.line, error.column) from None


class _ModuleReader:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._by_id = {function.name: function for function in program.functions}
        self._functions: dict[str, ir.Function] = {}
        """The callables that have become functions, by id, with callees first."""
        self._names = Names()

    def read(self, like: Module) -> Module:
        kernels = [f for f in self._program.functions if word_of(f.definition) == "kernel"]
        if len(kernels) > 1:
            raise unsupported("several kernels")
        if not kernels or not kernels[0].blocks:
            raise invalid_xir("there is no kernel")
        for callee in self._callees_first(kernels[0])[:-1]:
            if not self._needs_inlining(callee):
                self._functions[callee.name] = self._function(callee)
        body = Body(like.buffers)
        FunctionReader(self, kernels[0], body, _interface(kernels[0], like.buffers)).read()
        functions = tuple(self._functions.values())
        blocks, variables = tuple(body.blocks), tuple(body.variables)
        # `emit_xir` has already turned this setting into branches.
        settings = tuple(each for each in like.settings if each[0] != DESTROY_AFTER)
        return Module(blocks, variables, like.buffers, settings, functions)

    def value(self, id_: str) -> Value:
        definition = self._program.definitions().get(id_)
        if definition is None or definition.op == "function":
            raise invalid_xir(f"{id_} is used as a value in a function that does not define it")
        return global_value(definition)

    def callee(self, id_: str) -> Function:
        if id_ not in self._by_id:
            raise invalid_xir(f"{id_} is called, but is no function")
        callee = self._by_id[id_]
        if word_of(callee.definition) != "callable" or not callee.blocks:
            raise unsupported(f"a call of the {word_of(callee.definition)} {callee.title}")
        return callee

    def as_function(self, callee: Function) -> ir.Function | None:
        return self._functions.get(callee.name)

    def _called_by(self, function: Function) -> list[Function]:
        calls = (step.ids() for step in function.steps() if step.op == "call")
        return [self.callee(ids[0]) for ids in calls if ids]

    def _callees_first(self, kernel: Function) -> list[Function]:
        """Returns the functions that the kernel reaches, each after those that it calls."""
        calls: dict[str, list[str]] = {}
        work = [kernel]
        while work:
            function = work.pop()
            if function.name not in calls:
                called = self._called_by(function)
                calls[function.name] = [callee.name for callee in called]
                work += called
        try:
            order = list(TopologicalSorter(calls).static_order())
        except CycleError:
            raise unsupported("recursion") from None
        depth: dict[str, int] = {}
        for id_ in order:
            depth[id_] = max((depth[callee] + 1 for callee in calls[id_]), default=0)
        if depth[kernel.name] > MAX_CALL_DEPTH:
            raise unsupported(f"calls that nest more than {MAX_CALL_DEPTH} deep")
        return [self._by_id[id_] for id_ in order]

    def _needs_inlining(self, callee: Function) -> bool:
        """Whether a callable reaches what a function of `.cfg` cannot: memory of its caller's, or
        the instance's number. Its own callees have been decided."""
        if any(word_of(parameter) != "value" for parameter in callee.parameters):
            return True
        specials = {each.result for each in self._program.globals if each.op == "special"}
        if any(specials.intersection(step.ids()) for step in callee.steps()):
            return True
        return any(each.name not in self._functions for each in self._called_by(callee))

    def _function(self, callee: Function) -> ir.Function:
        body = Body()
        arguments: dict[str, Value] = {}
        for parameter in callee.parameters:
            type_ = scalar_type(parameter.type)
            variable = body.declare(stem(parameter.note, f"v{parameter.result}"), type_.type)
            arguments[parameter.result or ""] = Scalar(variable.name, type_)
        FunctionReader(self, callee, body, arguments).read()
        head = callee.definition
        results = () if head.type == VOID else (scalar_type(head.type).type,)
        name = self._names.fresh(stem(head.note, f"f{callee.name}"))
        module = Module(tuple(body.blocks), tuple(body.variables))
        return ir.Function(name, module, len(arguments), results)


def _interface(kernel: Function, buffers: tuple[Buffer, ...]) -> dict[str, Value]:
    """Returns the buffer that each of the kernel's arguments stands for."""
    parameters = kernel.parameters
    are_buffers = all(each.type == '"buffer<uint>"' for each in parameters)
    if not are_buffers or len(parameters) != len(buffers):
        cause = f"the kernel's arguments are not {len(buffers)} buffer(s) of uint"
        raise OtherInterface(cause, PATH)
    names = [name_in(each.note) for each in parameters]
    by_name = {identifier(buffer.name): buffer for buffer in buffers}
    if sorted(names) == sorted(by_name):
        buffers = tuple(by_name[name] for name in names)
    return {each.result or "": buffer for each, buffer in zip(parameters, buffers, strict=True)}

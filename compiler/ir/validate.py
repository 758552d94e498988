"""The rules that every module obeys, structured or not: names resolve and types agree."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from ...base.limits import MAX_BLOCKS
from ..errors import InvalidModule
from .module import Function, Module, place
from .operations import Effect, Slot
from .scalars import Type, values_of
from .terminators import (
    Branch,
    Return,
    Switch,
    Terminator,
    merge_of,
    operand_of,
    successors,
)
from .values import (
    Buffer,
    Call,
    Compute,
    Const,
    Event,
    EventKind,
    Instruction,
    Load,
    Operand,
    Store,
    Variable,
)

MAX_ARRAY = 256
"""The longest array. Each element is a field of a coroutine's frame, and a bit of its analyses."""
MAX_BUFFER = 4096
"""The most words of a buffer for one instance, which is 16 KiB."""
MAX_SHARED = 8
"""The most words of a shared array for each instance, so 4 KiB in the largest workgroup."""
MAX_UNROLL = 64
"""The largest unrolling factor, by which a compiler may multiply a loop's code."""
MAX_CALL_DEPTH = 32
"""How deep calls may nest. The interpreter runs a call on Python's own stack."""

NAME = re.compile(r"[^\W\d][\w.]*")
SETTING = re.compile(r"[\w.,+-]+")
LITERAL_WORDS = frozenset({"true", "false", "undef", "undef.bool", "undef.u32", "undef.u64"})

_Types = tuple[tuple[Type, ...], ...]
EVENTS: dict[EventKind, tuple[_Types, _Types]] = {
    EventKind.SUSPEND: (((Type.U32, Type.U8),), ()),
    EventKind.GUARD: ((), ((Type.U32, Type.U8),)),
    EventKind.CATCH: (((Type.U32,),), ()),
    EventKind.THROW: ((), ((Type.BOOL,), (Type.U32,))),
    EventKind.END: ((), ()),
}
"""For each event, the types that each result may have, and those that each operand may have."""

Storage = dict[str, Variable | Buffer]


class BrokenRule(Exception):
    """A statement breaks a rule. `word` is the name at fault, by which the parser finds
    the column."""

    def __init__(self, cause: str, word: object = None) -> None:
        super().__init__(cause)
        self.word = word


@dataclass(slots=True)
class BodyScope:
    """What the statements of one body, a function's or the kernel's, may use."""

    functions: dict[str, Function] = field(default_factory=dict)
    extents: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each function: how deep its calls nest, and its blocks if they were all inlined."""
    returns: tuple[Type, ...] | None = None
    """The function's result types. None in the kernel."""
    storage: Storage = field(default_factory=dict)
    depth: int = 0
    """How deep the calls that have been checked so far nest."""
    inlined: int = 0
    """How many blocks those calls would add if they were inlined."""

    def inner(self, returns: tuple[Type, ...]) -> "BodyScope":
        """Returns the scope of a function that has these result types."""
        return BodyScope(self.functions, self.extents, returns)

    def define(self, function: Function, inner: "BodyScope") -> None:
        """Makes a function callable, once its body has been checked in the scope `inner`."""
        self.functions[function.name] = function
        self.extents[function.name] = inner.depth + 1, inner.inlined + len(function.body.blocks)

    def declare(self, item: Variable | Buffer) -> None:
        check_name(item.name, self.storage)
        if item.name in LITERAL_WORDS:
            raise BrokenRule(f"{item.name} is a literal, and cannot be a name", item.name)
        if isinstance(item, Buffer) and self.returns is not None:
            raise BrokenRule("only the kernel has buffers", item.role)
        if isinstance(item, Variable) and item.is_shared:
            if self.returns is not None:
                raise BrokenRule("only the kernel has shared arrays", "shared")
            if item.type is not Type.U32 or not 1 <= (item.length or 0) <= MAX_SHARED:
                cause = f"a shared array has 1 to {MAX_SHARED} u32 words for each instance"
                raise BrokenRule(cause, item.length)
        limit = MAX_BUFFER if isinstance(item, Buffer) else MAX_ARRAY
        if item.length is not None and not 1 <= item.length <= limit:
            raise BrokenRule(f"the length of {item.name} must be 1 to {limit}", item.length)
        self.storage[item.name] = item

    def callee(self, name: str) -> Function:
        if name not in self.functions:
            raise BrokenRule(f"no function {name} is defined before this one, or the kernel", name)
        return self.functions[name]


def validate(module: Module) -> None:
    """Raises `InvalidModule` at the first broken rule."""
    for key, value in module.settings:
        if not (SETTING.fullmatch(key) and SETTING.fullmatch(value)):
            raise InvalidModule(f"setting {key!r} and its value {value!r} must be one word each")
    kernel = BodyScope()
    for function in module.functions:
        inner = kernel.inner(function.results)
        _validate_body(function.body, inner, function)
        kernel.define(function, inner)
    _validate_body(module, kernel, None)


def _validate_body(body: Module, scope: BodyScope, function: Function | None) -> None:
    name = function.name if function else ""
    where = f"function {name}" if function else "declarations"
    try:
        if not 0 < len(body.blocks) <= MAX_BLOCKS:
            raise BrokenRule(f"a module has 1 to {MAX_BLOCKS:,} blocks")
        if function:
            check_name(name, scope.functions)
            if body.functions or body.settings:
                raise BrokenRule("only the kernel has functions and settings")
            if [each.length for each in function.parameters] != [None] * function.arity:
                raise BrokenRule(f"its first {function.arity} variable(s) must be scalars")
        declared: tuple[Variable | Buffer, ...] = (*body.buffers, *body.variables)
        for item in declared:
            scope.declare(item)
        labels: set[str] = set()
        for block in body.blocks:
            where = f"block {place(name, block.label)}"
            check_name(block.label, labels)
            check_unroll(block.unroll)
            labels.add(block.label)
        for block in body.blocks:
            where = f"block {place(name, block.label)}"
            for instruction in block.instructions:
                check_instruction(instruction, scope)
            check_terminator(block.terminator, scope, labels)
    except BrokenRule as error:
        raise InvalidModule(f"{where}: {error}") from None


def check_unroll(factor: int | None) -> None:
    if factor is not None and not 0 <= factor <= MAX_UNROLL:
        raise BrokenRule(f"a loop is unrolled by at most {MAX_UNROLL}", factor)


def check_name(name: str, taken: Container[str]) -> None:
    if not NAME.fullmatch(name):
        raise BrokenRule(f"{name!r} is not a name", name)
    if name in taken:
        raise BrokenRule(f"{name} is defined twice", name)


def check_instruction(instruction: Instruction, scope: BodyScope) -> None:
    storage = scope.storage
    match instruction:
        case Compute():
            _check_compute(instruction, scope)
        case Call():
            _check_call(instruction, scope)
        case Event():
            _check_event(instruction, storage)
        case Load(result, source, index):
            _expect(result, element_type(source, storage), storage)
            _expect(index, Type.U32, storage)
        case Store(target, index, value):
            _expect(value, element_type(target, storage), storage)
            _expect(index, Type.U32, storage)
            item = storage[target]
            if isinstance(item, Buffer) and item.role.is_read_only:
                raise BrokenRule(f"{target} is an input, and cannot be written", target)


def check_terminator(terminator: Terminator, scope: BodyScope, labels: Container[str]) -> None:
    storage, operand = scope.storage, operand_of(terminator)
    if isinstance(terminator, Return):
        whose = "the kernel" if scope.returns is None else "this function"
        _expect_all(terminator.values, scope.returns or (), storage, f"{whose} returns", "return")
    if operand is not None:
        _expect(operand, Type.BOOL if isinstance(terminator, Branch) else Type.U32, storage)
    for label in (*successors(terminator), merge_of(terminator)):
        if label is not None and label not in labels:
            raise BrokenRule(f"there is no block {label}", label)
    if isinstance(terminator, Switch):
        seen: set[int] = set()
        for value, _ in terminator.cases:
            if value in seen:
                raise BrokenRule(f"case {value} is given twice", value)
            _expect(Const(Type.U32, value), Type.U32, storage)
            seen.add(value)


def type_of(operand: Operand, storage: Storage) -> Type:
    """Returns a scalar operand's type. Raises `BrokenRule` if it is no valid scalar."""
    if isinstance(operand, str):
        item = _declared(operand, storage)
        if isinstance(item, Buffer) or item.length is not None:
            raise BrokenRule(f"{operand} needs an index, as in {operand}[0]", operand)
        return item.type
    if isinstance(operand, Const) and operand.value not in values_of(operand.type):
        raise BrokenRule(f"{operand.value} does not fit a {operand.type}", operand.value)
    return operand.type


def element_type(name: str, storage: Storage) -> Type:
    item = _declared(name, storage)
    if item.length is None:
        raise BrokenRule(f"{name} is not an array or a buffer", name)
    return Type.U32 if isinstance(item, Buffer) else item.type


def _declared(name: str, storage: Storage) -> Variable | Buffer:
    if name not in storage:
        raise BrokenRule(f"{name} is not declared", name)
    return storage[name]


def _expect(operand: Operand, wanted: Type, storage: Storage) -> None:
    found = type_of(operand, storage)
    if found is not wanted:
        word = operand if isinstance(operand, str) else None
        raise BrokenRule(f"expected a {wanted}, but {word or 'the literal'} is a {found}", word)


def _expect_all(
    found: Sequence[Operand], wanted: Sequence[Type], storage: Storage, who: str, word: str
) -> None:
    if len(found) != len(wanted):
        raise BrokenRule(f"{who} {len(wanted)} value(s), not {len(found)}", word)
    for operand, type_ in zip(found, wanted, strict=True):
        _expect(operand, type_, storage)


def _check_event(event: Event, storage: Storage) -> None:
    kind, (gives, takes) = event.kind, EVENTS[event.kind]
    for found, wanted, verb in ((event.results, gives, "gives"), (event.operands, takes, "takes")):
        if len(found) != len(wanted):
            raise BrokenRule(f"{kind} {verb} {len(wanted)} value(s), not {len(found)}", kind)
        for each, types in zip(found, wanted, strict=True):
            type_ = type_of(each, storage)
            if type_ not in types:
                raise BrokenRule(f"{kind} {verb} a {_either(types)} here, not a {type_}", each)


def _check_call(call: Call, scope: BodyScope) -> None:
    name, callee = call.callee, scope.callee(call.callee)
    takes = [parameter.type for parameter in callee.parameters]
    _expect_all(call.operands, takes, scope.storage, f"{name} takes", name)
    _expect_all(call.results, callee.results, scope.storage, f"{name} returns", name)
    if len(set(call.results)) < len(call.results):
        raise BrokenRule("two results go to one variable", name)
    depth, blocks = scope.extents[name]
    scope.depth, scope.inlined = max(scope.depth, depth), scope.inlined + blocks
    if depth > MAX_CALL_DEPTH:
        raise BrokenRule(f"calls nest at most {MAX_CALL_DEPTH} deep", name)
    if scope.inlined > MAX_BLOCKS:
        raise BrokenRule(f"inlined, the calls would make over {MAX_BLOCKS:,} blocks", name)


def _check_compute(compute: Compute, scope: BodyScope) -> None:
    op, operands, storage = compute.op, compute.operands, scope.storage
    if len(operands) != len(op.takes):
        raise BrokenRule(f"{op} takes {len(op.takes)} operand(s), not {len(operands)}", op)
    if op.effect is Effect.CONVERGENT and scope.returns is not None:
        raise BrokenRule(f"only the kernel may use {op}", op)
    if op.gives is None:
        if compute.result:
            raise BrokenRule(f"{op} gives nothing", op)
        return
    if not operands and scope.returns is not None:
        raise BrokenRule(f"only the kernel may use {op}; pass it as an argument", op)
    result = type_of(compute.result, storage)
    shared = result if op.gives is Slot.T else type_of(operands[-1], storage)
    if shared not in op.types:
        raise BrokenRule(f"{op} works on {_either(op.types)}, not on {shared}", op)
    allowed = op.result_types(shared)
    if result not in allowed:
        gives = f"gives a {_either(allowed)}" if allowed else "has no wider type to give"
        cause = f"{op} of a {shared} {gives}, but {compute.result} is a {result}"
        raise BrokenRule(cause, compute.result)
    for operand, slot in zip(operands, op.takes, strict=True):
        _expect(operand, slot if isinstance(slot, Type) else shared, storage)


def _either(types: Sequence[Type]) -> str:
    """Lists types for a message, as in "u8, u16 or u32"."""
    return f"{', '.join(types[:-1])} or {types[-1]}" if types[1:] else types[0]

"""The rules that every module obeys, structured or not: names resolve and types agree."""

import re
from collections.abc import Container, Mapping

from ...base.limits import MAX_BLOCKS
from ..errors import InvalidModule
from .module import Module
from .terminators import Branch, Switch, Terminator, merge_of, operand_of, successors
from .values import (
    BITS,
    Buffer,
    Compute,
    Const,
    Instruction,
    Load,
    Op,
    Operand,
    Role,
    Store,
    Type,
    Variable,
)

MAX_ARRAY = 256
MAX_BUFFER = 4096

NAME = re.compile(r"[^\W\d][\w.]*")
SETTING = re.compile(r"[\w.,+-]+")
LITERAL_WORDS = frozenset({"true", "false", "undef", *(f"undef.{type_}" for type_ in Type)})

COMPARISONS = frozenset({Op.EQ, Op.NE, Op.LT, Op.LE})
_ON_INTEGERS = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.REM, Op.SHL, Op.SHR, Op.LT, Op.LE})
_ARITY = {Op.ID: 0, Op.COPY: 1, Op.FREEZE: 1, Op.CAST: 1, Op.NOT: 1, Op.SELECT: 3}

Storage = Mapping[str, Variable | Buffer]


class BrokenRule(Exception):
    """`word` is the name at fault, by which a parser finds the column."""

    def __init__(self, cause: str, word: object = None) -> None:
        super().__init__(cause)
        self.word = word


def validate(module: Module) -> None:
    """Raises `InvalidModule` at the first broken rule."""
    place = "declarations"
    try:
        if not 0 < len(module.blocks) <= MAX_BLOCKS:
            raise BrokenRule(f"a module has 1 to {MAX_BLOCKS:,} blocks")
        for key, value in module.settings:
            if not (SETTING.fullmatch(key) and SETTING.fullmatch(value)):
                raise BrokenRule(f"setting {key!r} and its value {value!r} must be one word each")
        storage: dict[str, Variable | Buffer] = {}
        declared: tuple[Variable | Buffer, ...] = (*module.buffers, *module.variables)
        for item in declared:
            check_declaration(item, storage)
            storage[item.name] = item
        labels: set[str] = set()
        for block in module.blocks:
            place = f"block {block.label}"
            check_name(block.label, labels)
            labels.add(block.label)
        for block in module.blocks:
            place = f"block {block.label}"
            for instruction in block.instructions:
                check_instruction(instruction, storage)
            check_terminator(block.terminator, storage, labels)
    except BrokenRule as error:
        raise InvalidModule(f"{place}: {error}") from None


def check_name(name: str, taken: Container[str]) -> None:
    if not NAME.fullmatch(name):
        raise BrokenRule(f"{name!r} is not a name", name)
    if name in taken:
        raise BrokenRule(f"{name} is defined twice", name)


def check_declaration(item: Variable | Buffer, storage: Storage) -> None:
    check_name(item.name, storage)
    if item.name in LITERAL_WORDS:
        raise BrokenRule(f"{item.name} is a literal, and cannot be a name", item.name)
    limit = MAX_BUFFER if isinstance(item, Buffer) else MAX_ARRAY
    if item.length is not None and not 1 <= item.length <= limit:
        raise BrokenRule(f"the length of {item.name} must be 1 to {limit}", item.length)


def check_instruction(instruction: Instruction, storage: Storage) -> None:
    match instruction:
        case Compute():
            _check_compute(instruction, storage)
        case Load(result, source, index):
            _expect(result, element_type(source, storage), storage)
            _expect(index, Type.U32, storage)
        case Store(target, index, value):
            _expect(value, element_type(target, storage), storage)
            _expect(index, Type.U32, storage)
            item = storage[target]
            if isinstance(item, Buffer) and item.role is Role.INPUT:
                raise BrokenRule(f"{target} is an input, and cannot be written", target)


def check_terminator(terminator: Terminator, storage: Storage, labels: Container[str]) -> None:
    operand = operand_of(terminator)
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
    if isinstance(operand, str):
        item = _declared(operand, storage)
        if isinstance(item, Buffer) or item.length is not None:
            raise BrokenRule(f"{operand} needs an index, as in {operand}[0]", operand)
        return item.type
    if isinstance(operand, Const) and not 0 <= operand.value < 1 << BITS[operand.type]:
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


def _check_compute(compute: Compute, storage: Storage) -> None:
    op, operands = compute.op, compute.operands
    arity = _ARITY.get(op, 2)
    if len(operands) != arity:
        raise BrokenRule(f"{op} takes {arity} operand(s), not {len(operands)}", op)
    shared = type_of(compute.result, storage)
    if op is Op.ID:
        _expect(compute.result, Type.U32, storage)
    elif op is Op.CAST:
        shared = type_of(operands[0], storage)
    elif op in COMPARISONS:
        _expect(compute.result, Type.BOOL, storage)
        shared = type_of(operands[0], storage)
    elif op is Op.SELECT:
        _expect(operands[0], Type.BOOL, storage)
        operands = operands[1:]
    if shared is Type.BOOL and op in _ON_INTEGERS:
        raise BrokenRule(f"{op} works on u32 and u64, not on bool", op)
    for operand in operands:
        _expect(operand, shared, storage)

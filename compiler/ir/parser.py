"""Reads the `.cfg` text form: one statement a line, each checked as it is read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from ...base.limits import MAX_BLOCKS
from ..analysis.collector import collector_paused
from ..errors import InvalidModule
from ..settings import setting_problem
from .cursor import WORD, Cursor
from .module import FULLY, NEVER, Block, Function, Inlining, Module
from .operations import Op, Slot
from .scalars import BITS, INTEGERS, Type
from .terminators import (
    Branch,
    Break,
    Continue,
    Jump,
    Loop,
    Return,
    Suspend,
    Switch,
    Terminator,
    Unreachable,
)
from .validate import (
    EVENTS,
    NAME,
    SETTING,
    BodyScope,
    BrokenRule,
    check_instruction,
    check_name,
    check_terminator,
    check_unroll,
    element_type,
    type_of,
)
from .values import (
    FALSE,
    TRUE,
    Buffer,
    Call,
    Compute,
    Const,
    Event,
    EventKind,
    Instruction,
    Load,
    Operand,
    Role,
    Store,
    Undef,
    Variable,
)
from .version import IN_VERSION_1, VERSION

_LABEL = re.compile(r"^[ \t]*+([\w.]++)[ \t]*+:", re.MULTILINE)
_TOO_MANY_BLOCKS = f"a module has at most {MAX_BLOCKS:,} blocks"
_OPS = {op.value: op for op in Op}
_STATEMENTS = {kind.value for kind, (gives, _) in EVENTS.items() if not gives}
_ROLES = {role.value: role for role in Role}
_TYPES = {type_.value: type_ for type_ in Type}
_NUMBER = re.compile(
    rf"(-?)(0[xX][0-9a-fA-F]{{1,32}}|[0-9]{{1,32}})({'|'.join([*INTEGERS, Type.F32])})?"
)
_UNDEFS = {f"undef.{type_}": Undef(type_) for type_ in Type}
_JUMPS: dict[str, type[Jump | Break | Continue]] = {
    "jump": Jump,
    "break": Break,
    "continue": Continue,
}


_SHORTEST_BLOCK = 4
"""No block takes fewer characters than this, so a shorter text cannot have too many."""


@collector_paused()
def parse(text: str, path: str = "<module>") -> Module:
    """Reads a module. Raises `InvalidModule`, with line and column, at the first mistake."""
    if len(text) > _SHORTEST_BLOCK * MAX_BLOCKS:
        # Count the kernel's labels first, since parsing as far as the limit takes many seconds.
        kernel = _LABEL.finditer(text, text.rfind("\n}") + 1)
        for label in islice(kernel, MAX_BLOCKS, None):
            raise InvalidModule.at(_TOO_MANY_BLOCKS, path, text, label.start(1))
    return _Parser(text, path).module()


@dataclass(slots=True)
class _Body:
    """The kernel or a function, as far as it has been read."""

    scope: BodyScope
    head: Function | None = None
    blocks: dict[str, Block] = field(default_factory=dict)
    ends: list[int] = field(default_factory=list)
    """The line of each block's terminator."""


class _Parser(Cursor):
    def __init__(self, text: str, path: str) -> None:
        super().__init__(text, path)
        self.version = 0
        self.settings: dict[str, str] = {}
        self.body = self.kernel = _Body(BodyScope())
        self.storage = self.body.scope.storage
        self.label: str | None = None
        self.unroll: int | None = None
        self.instructions: list[Instruction] = []

    def module(self) -> Module:
        try:
            self._statements()
            kernel = self._finish_body()
        except BrokenRule as broken:
            raise self.error_at_word(str(broken), str(broken.word)) from None
        functions = tuple(self.kernel.scope.functions.values())
        return replace(kernel, settings=tuple(self.settings.items()), functions=functions)

    def _finish_body(self) -> Module:
        """Returns the body that has just ended, after checking its terminators, now that all its
        labels are known."""
        body, last = self.body, self.number
        if not body.blocks:
            raise self.error(f"the {'function' if body.head else 'module'} has no blocks")
        for block, line in zip(body.blocks.values(), body.ends, strict=True):
            self.number = line  # so that an error points there
            check_terminator(block.terminator, body.scope, body.blocks)
        self.number, declared = last, self.storage.values()
        return Module(
            tuple(body.blocks.values()),
            tuple(item for item in declared if isinstance(item, Variable)),
            tuple(item for item in declared if isinstance(item, Buffer)),
        )

    def _statements(self) -> None:
        statement = self._header
        for _ in self.each_line():
            statement()
            statement = self._statement
        if not self.words:
            raise InvalidModule("the file is empty", self.path, 1, 1)
        if self.label is not None:
            raise self.error(f"the file ends before block {self.label} has a terminator")
        if self.body.head:
            raise self.error(f"the file ends before function {self.body.head.name} has its }}")

    def _header(self) -> None:
        if not self.accept("cfg"):
            wanted = f"the header 'cfg {VERSION}' (`cfgcut convert` reads other formats)"
            raise self.expected(wanted)
        self.version = version = self._number()
        if not 1 <= version <= VERSION:
            cause = f"this cfgcut reads format versions 1 to {VERSION}, not {version}"
            if version > VERSION:
                cause += "; upgrade cfgcut"
            raise self.error(cause, 1)

    def _check_version(self, word: str) -> None:
        """Refuses the word that was just read if the header's version of the format lacks it."""
        if self.version == 1 and word not in IN_VERSION_1:
            raise self.error(f"{word} needs the header 'cfg 2'", self.at - 1)

    def _statement(self) -> None:
        """Reads one line. Its second word tells most kinds apart, so that keywords can be names
        too."""
        second = self.words[1] if len(self.words) > 1 else ""
        if second == ":":
            self._open_block()
        elif self.words[0] == "}" and self.body.head:
            self._close_function(self.body.head)
        elif self.label is None:
            if self.words[0] == "function" and (self.body.blocks or self.body.head):
                raise self.error("a function stands before the kernel's blocks, and in no other")
            if self.body.blocks or second in ("=", "["):
                raise self.expected("a label such as 'entry:' to start a block")
            self._declaration()
        elif self.words[0] in (*_STATEMENTS, Op.BARRIER) or second in ("=", "[", ",", "("):
            instruction = self._instruction(second)
            check_instruction(instruction, self.body.scope)
            self.instructions.append(instruction)
        else:
            block = Block(self.label, tuple(self.instructions), self._terminator(), self.unroll)
            self.body.blocks[self.label] = block
            self.body.ends.append(self.number)
            self.label, self.instructions = None, []

    def _open_block(self) -> None:
        self._refuse_open_block()
        if len(self.body.blocks) == MAX_BLOCKS:
            raise self.error(_TOO_MANY_BLOCKS, 0)
        check_name(self.words[0], self.body.blocks)
        self.label, self.unroll, self.at = self.words[0], None, 2
        hint = self.peek()
        if hint in ("unroll", "nounroll"):
            self._check_version(self.next())
            if hint == "nounroll":
                self.unroll = NEVER
            else:
                self.unroll = self._number() if self.peek() else FULLY
            check_unroll(self.unroll)

    def _refuse_open_block(self) -> None:
        if self.label is not None:
            raise self.error(f"block {self.label} has no terminator", 0)

    def _declaration(self) -> None:
        scope = self.body.scope
        if not self.body.head and self.accept("set"):
            self._setting()
        elif self.accept("function"):
            self._open_function()
        elif self.accept("var"):
            names = self.several(lambda _: self.name("a variable"))
            self.take(":")
            type_ = self._type()
            length = self._length() if self.peek() == "[" else None
            for name in names:
                scope.declare(Variable(name, type_, length))
        elif self.peek() == "shared":
            self._check_version(self.next())
            scope.declare(Variable(self.name("an array"), Type.U32, self._length(), True))
        elif self.peek() in _ROLES:
            role = _ROLES[self.next()]
            self._check_version(role)
            scope.declare(Buffer(self.name("a buffer"), role, self._length()))
        else:
            others = "" if self.body.head else f"set, function, {', '.join(Role)}, "
            raise self.expected(f"{others}var or a label")

    def _open_function(self) -> None:
        def parameter(_: int) -> Variable:
            name = self.name("a parameter")
            self.take(":")
            return Variable(name, self._type())

        self._check_version("function")
        name = self.name("the function's name")
        check_name(name, self.kernel.scope.functions)
        parameters = self.bracketed(parameter)
        results = tuple(self.several(lambda _: self._type()) if self.accept(":") else ())
        inlining = next((hint for hint in Inlining if self.accept(hint)), None)
        self.take("{")
        head = Function(name, Module(()), len(parameters), results, inlining)
        self.body = _Body(self.kernel.scope.inner(results), head)
        self.storage = self.body.scope.storage
        for each in parameters:
            self.body.scope.declare(each)

    def _close_function(self, head: Function) -> None:
        self._refuse_open_block()
        self.kernel.scope.define(replace(head, body=self._finish_body()), self.body.scope)
        self.body, self.storage, self.at = self.kernel, self.kernel.scope.storage, 1

    def _type(self) -> Type:
        if self.peek() not in _TYPES:
            raise self.expected(f"a type: {', '.join(Type)}")
        type_ = _TYPES[self.next()]
        self._check_version(type_)
        return type_

    def _setting(self) -> None:
        fields = self.line.split()[1:]
        if len(fields) != 2 or not all(map(SETTING.fullmatch, fields)):
            raise self.error("a setting is written 'set KEY VALUE', one word each")
        if fields[0] in self.settings:
            raise self.error(f"{fields[0]} is set twice")
        if problem := setting_problem(*fields):
            raise self.error(problem, len(WORD.findall(f"set {fields[0]}")))
        self.settings[fields[0]] = fields[1]
        self.at = len(self.words)

    def _instruction(self, second: str) -> Instruction:
        if second == "[":
            return self._store()
        if second not in ("=", ",", "("):
            if self.peek() != Op.BARRIER:
                return self._event()
            self._check_version(self.next())
            return Compute("", Op.BARRIER)
        return self._call() if second != "=" or self.words[3:4] == ["("] else self._assignment()

    def _assignment(self) -> Instruction:
        result = self.name("a variable")
        type_ = type_of(result, self.storage)
        self.take("=")
        rest = self.words[self.at :]
        if rest[:1] and rest[0] in EVENTS and rest[0] not in self.storage:
            return self._event(result)
        if rest[1:2] == ["["]:
            return Load(result, self.name("an array or a buffer"), self._index())
        if len(rest) < 2 and rest != [Op.ID]:
            return Compute(result, Op.COPY, (self._operand(type_),))
        if rest[0] not in _OPS:
            raise self.expected("an operation such as add")
        op = _OPS[self.next()]
        self._check_version(op)
        if op.types and op.gives is not Slot.T:
            type_ = self._stated_type(rest[1:], Type.U32 if Type.U32 in op.types else op.types[0])
        return Compute(result, op, self._operands(op.operand_types(type_)))

    def _event(self, *results: str) -> Event:
        kind = EventKind(self.next())
        self._check_version(kind)
        return Event(kind, results, self._operands([types[0] for types in EVENTS[kind][1]]))

    def _stated_type(self, words: list[str], usual: Type) -> Type:
        """Returns the type that some operand states, for the bare literals among them to take."""
        for word in words:
            with suppress(BrokenRule):
                if word != "undef" and NAME.fullmatch(word):
                    literal = None if word in self.storage else _literal(word, usual)
                    return type_of(literal or word, self.storage)
            if (number := _NUMBER.fullmatch(word)) and number[3]:
                return _TYPES[number[3]]
        return usual

    def _call(self) -> Call:
        results: list[str] = []
        if self.words[1] != "(":
            results = self.several(lambda _: self.name("a variable"))
            self.take("=")
        callee = self.body.scope.callee(self.name("a function"))
        takes = [parameter.type for parameter in callee.parameters]
        arguments = self.bracketed(lambda k: self._operand(_type_at(takes, k)))
        return Call(tuple(results), callee.name, tuple(arguments))

    def _operands(self, types: Sequence[Type]) -> tuple[Operand, ...]:
        """Reads operands up to the end of the line. The validator checks how many there are."""
        return tuple(
            self.several(lambda k: self._operand(_type_at(types, k))) if self.peek() else ()
        )

    def _store(self) -> Store:
        target = self.name("an array or a buffer")
        index = self._index()
        self.take("=")
        return Store(target, index, self._operand(element_type(target, self.storage)))

    def _terminator(self) -> Terminator:
        match word := self.next():
            case "jump" | "break" | "continue":
                return _JUMPS[word](self.name("a label"))
            case "branch" | "if":
                condition = self._operand(Type.BOOL)
                self.take(",")
                then = self.name("a label")
                self.take(",")
                otherwise = self.name("a label")
                return Branch(condition, then, otherwise, self._merge() if word == "if" else None)
            case "index" | "switch":
                return self._switch(structured=word == "switch")
            case "loop":
                return Loop(self.name("a label"), self._merge())
            case "suspend":
                target = self.name("a label")
                if not self.accept(","):
                    return Suspend(target)
                self.take("hint")
                return Suspend(target, self._operand(Type.U32))
            case "return":
                return Return(self._operands(self.body.scope.returns or ()))
            case "unreachable":
                return Unreachable()
        self.at = 0
        raise self.expected("an instruction, or a terminator such as jump")

    def _switch(self, structured: bool) -> Switch:
        selector = self._operand(Type.U32)
        cases: list[tuple[int, str]] = []
        while True:
            if not self.accept(","):
                raise self.expected("a case, or ', default: LABEL'")
            if self.accept("default"):
                break
            value = self._number()
            self.take(":")
            cases.append((value, self.name("a label")))
        self.take(":")
        default = self.name("a label")
        return Switch(selector, default, tuple(cases), self._merge() if structured else None)

    def _merge(self) -> str:
        if not (self.accept(",") and self.accept("merge")):
            raise self.expected("', merge LABEL'")
        return self.name("a label")

    def _index(self) -> Operand:
        self.take("[")
        index = self._operand(Type.U32)
        self.take("]")
        return index

    def _length(self) -> int:
        self.take("[")
        length = self._number()
        self.take("]")
        return length

    def _operand(self, context: Type) -> Operand:
        """Reads an operand. A bare literal takes the type `context`."""
        word = self.peek()
        if word in self.storage:
            self.at += 1
            return self.storage[word].name
        literal = _literal(word, context)
        if literal is None:
            return self.name("a variable or a literal")
        self.at += 1
        self._check_version("a negative number" if word[0] == "-" else literal.type)
        return literal

    def _number(self) -> int:
        literal = _literal(self.peek(), Type.U32)
        if not isinstance(literal, Const) or literal.type in (Type.BOOL, Type.F32):
            raise self.expected("a number")
        self.at += 1
        return literal.value


def _type_at(types: Sequence[Type], position: int) -> Type:
    return types[position] if position < len(types) else Type.U32


def _literal(word: str, context: Type) -> Const | Undef | None:
    """Returns the literal that a word is, or None. A bare number or `undef` takes the type
    `context`."""
    if word in ("true", "false"):
        return TRUE if word == "true" else FALSE
    if word.startswith("undef"):
        return Undef(context) if word == "undef" else _UNDEFS.get(word)
    match = _NUMBER.fullmatch(word)
    if match is None:
        return None
    minus, digits, suffix = match.groups()
    if suffix:
        type_ = _TYPES[suffix]
    elif context is Type.BOOL:  # a number is no Boolean, and the validator will say so
        type_ = Type.U32
    else:
        type_ = context
    value = int(minus + digits, 16 if digits[1:2] in ("x", "X") else 10)
    is_twos_complement = type_ is not Type.F32 and -(1 << (BITS[type_] - 1)) <= value < 0
    return Const(type_, value + (1 << BITS[type_]) if is_twos_complement else value)

"""Reads the `.cfg` text form: one statement a line, each checked as it is read.

Lines are split into words without positions. The column is worked out only for an error.
"""

import re
from contextlib import suppress

from ...base.limits import MAX_BLOCKS
from ..analysis.collector import collector_paused
from ..errors import InvalidModule
from ..settings import setting_problem
from .module import Block, Module
from .printer import VERSION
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
    COMPARISONS,
    LITERAL_WORDS,
    NAME,
    SETTING,
    BrokenRule,
    check_declaration,
    check_instruction,
    check_name,
    check_terminator,
    element_type,
    type_of,
)
from .values import (
    FALSE,
    TRUE,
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
    Undef,
    Variable,
)

_LONGEST_LINE = 20_000_000  # room for a switch to every block
_WORD = re.compile(r"[\w.]+|\S")
_COMMENT = re.compile(r"[#;].*")
_NUMBER = re.compile(r"(0[xX][0-9a-fA-F]{1,32}|[0-9]{1,32})(u32|u64)?")
_OPS = {op.value: op for op in Op}
_ROLES = {role.value: role for role in Role}
_TYPES = {type_.value: type_ for type_ in Type}
_ONE_WAY: dict[str, type[Jump | Break | Continue]] = {
    "jump": Jump,
    "break": Break,
    "continue": Continue,
}


@collector_paused()
def parse(text: str, path: str = "<module>") -> Module:
    """Raises `InvalidModule`, with line and column, at the first mistake."""
    return _Parser(text, path).module()


class _Parser:
    def __init__(self, text: str, path: str) -> None:
        self.path = path
        self.lines = _COMMENT.sub("", _unix(text)).split("\n")
        self.number = 0
        self.words: list[str] = []
        self.at = 0
        self.settings: dict[str, str] = {}
        self.storage: dict[str, Variable | Buffer] = {}
        self.blocks: dict[str, Block] = {}
        self.ends: list[int] = []
        self.label: str | None = None
        self.instructions: list[Instruction] = []

    def module(self) -> Module:
        try:
            self._statements()
            for block, number in zip(self.blocks.values(), self.ends, strict=True):
                self.number = number
                check_terminator(block.terminator, self.storage, self.blocks)
        except BrokenRule as broken:
            words = _WORD.findall(self.lines[self.number - 1])
            word = str(broken.word)
            raise self._error(str(broken), words.index(word) if word in words else 0) from None
        declared = self.storage.values()
        return Module(
            tuple(self.blocks.values()),
            tuple(item for item in declared if isinstance(item, Variable)),
            tuple(item for item in declared if isinstance(item, Buffer)),
            tuple(self.settings.items()),
        )

    def _statements(self) -> None:
        statement = self._header
        for number, line in enumerate(self.lines, 1):
            if len(line) > _LONGEST_LINE:
                cause = f"a line has at most {_LONGEST_LINE:,} characters"
                raise InvalidModule(cause, self.path, number, _LONGEST_LINE + 1)
            if words := _WORD.findall(line):
                self.number, self.words, self.at = number, words, 0
                statement()
                if self.at < len(words):
                    raise self._expected("the end of the line")
                statement = self._statement
        if not self.words:
            raise InvalidModule("the file is empty", self.path, 1, 1)
        if self.label is not None:
            raise self._error(f"the file ends before block {self.label} has a terminator")
        if not self.blocks:
            raise self._error("the module has no blocks")

    def _header(self) -> None:
        if not self._accept("cfg"):
            wanted = f"the header 'cfg {VERSION}' (`cfgcut convert` reads other formats)"
            raise self._expected(wanted)
        version = self._number()
        if version != VERSION:
            cause = f"this cfgcut reads format version {VERSION}, not {version}; upgrade cfgcut"
            raise self._error(cause, 1)

    def _statement(self) -> None:
        second = self.words[1] if len(self.words) > 1 else ""
        if second == ":":
            self._open_block()
        elif self.label is None:
            if self.blocks or second in ("=", "["):
                raise self._expected("a label such as 'entry:' to start a block")
            self._declaration()
        elif second in ("=", "["):
            instruction = self._assignment() if second == "=" else self._store()
            check_instruction(instruction, self.storage)
            self.instructions.append(instruction)
        else:
            block = Block(self.label, tuple(self.instructions), self._terminator())
            self.blocks[self.label] = block
            self.ends.append(self.number)
            self.label, self.instructions = None, []

    def _open_block(self) -> None:
        if self.label is not None:
            raise self._error(f"block {self.label} has no terminator", 0)
        if len(self.blocks) == MAX_BLOCKS:
            raise self._error(f"a module has at most {MAX_BLOCKS:,} blocks", 0)
        check_name(self.words[0], self.blocks)
        self.label, self.at = self.words[0], 2

    def _declaration(self) -> None:
        items: list[Variable | Buffer] = []
        if self._accept("set"):
            self._setting()
        elif self._accept("var"):
            names = [self._name("a variable")]
            while self._accept(","):
                names.append(self._name("a variable"))
            self._take(":")
            if self._peek() not in _TYPES:
                raise self._expected("bool, u32 or u64")
            type_ = _TYPES[self._next()]
            length = self._length() if self._peek() == "[" else None
            items += [Variable(name, type_, length) for name in names]
        elif self._peek() in _ROLES:
            role = _ROLES[self._next()]
            items.append(Buffer(self._name("a buffer"), role, self._length()))
        else:
            raise self._expected("set, input, output, frame, var or a label")
        for item in items:
            check_declaration(item, self.storage)
            self.storage[item.name] = item

    def _setting(self) -> None:
        fields = self.lines[self.number - 1].split()[1:]
        if len(fields) != 2 or not all(map(SETTING.fullmatch, fields)):
            raise self._error("a setting is written 'set KEY VALUE', one word each")
        if fields[0] in self.settings:
            raise self._error(f"{fields[0]} is set twice")
        if problem := setting_problem(*fields):
            raise self._error(problem, len(_WORD.findall(f"set {fields[0]}")))
        self.settings[fields[0]] = fields[1]
        self.at = len(self.words)

    def _assignment(self) -> Instruction:
        result = self._name("a variable")
        type_ = type_of(result, self.storage)
        self._take("=")
        rest = self.words[self.at :]
        if rest[1:2] == ["["]:
            return Load(result, self._name("an array or a buffer"), self._index())
        if len(rest) < 2 and rest != [Op.ID]:
            return Compute(result, Op.COPY, (self._operand(type_),))
        if rest[0] not in _OPS:
            raise self._expected("an operation such as add")
        op = _OPS[self._next()]
        if op is Op.CAST or op in COMPARISONS:
            type_ = self._stated_type(rest[1:])
        operands: list[Operand] = []
        while self._peek():
            if operands:
                self._take(",")
            is_condition = op is Op.SELECT and not operands
            operands.append(self._operand(Type.BOOL if is_condition else type_))
        return Compute(result, op, tuple(operands))

    def _stated_type(self, words: list[str]) -> Type:
        """The type that the operands state, for bare literals among them to take."""
        for word in words:
            with suppress(BrokenRule):
                if word != "undef" and NAME.fullmatch(word):
                    return type_of(_literal(word, Type.U32) or word, self.storage)
            if word.endswith(Type.U64):
                return Type.U64
        return Type.U32

    def _store(self) -> Store:
        target = self._name("an array or a buffer")
        index = self._index()
        self._take("=")
        return Store(target, index, self._operand(element_type(target, self.storage)))

    def _terminator(self) -> Terminator:
        match word := self._next():
            case "jump" | "break" | "continue":
                return _ONE_WAY[word](self._name("a label"))
            case "branch" | "if":
                condition = self._operand(Type.BOOL)
                self._take(",")
                then = self._name("a label")
                self._take(",")
                otherwise = self._name("a label")
                return Branch(condition, then, otherwise, self._merge() if word == "if" else None)
            case "index" | "switch":
                return self._switch(structured=word == "switch")
            case "loop":
                return Loop(self._name("a label"), self._merge())
            case "suspend":
                target = self._name("a label")
                if not self._accept(","):
                    return Suspend(target)
                self._take("hint")
                return Suspend(target, self._operand(Type.U32))
            case "return":
                return Return()
            case "unreachable":
                return Unreachable()
        self.at = 0
        raise self._expected("an instruction, or a terminator such as jump")

    def _switch(self, structured: bool) -> Switch:
        selector = self._operand(Type.U32)
        cases: list[tuple[int, str]] = []
        while True:
            if not self._accept(","):
                raise self._expected("a case, or ', default: LABEL'")
            if self._accept("default"):
                break
            value = self._number()
            self._take(":")
            cases.append((value, self._name("a label")))
        self._take(":")
        default = self._name("a label")
        return Switch(selector, default, tuple(cases), self._merge() if structured else None)

    def _merge(self) -> str:
        if not (self._accept(",") and self._accept("merge")):
            raise self._expected("', merge LABEL'")
        return self._name("a label")

    def _index(self) -> Operand:
        self._take("[")
        index = self._operand(Type.U32)
        self._take("]")
        return index

    def _length(self) -> int:
        self._take("[")
        length = self._number()
        self._take("]")
        return length

    def _operand(self, context: Type) -> Operand:
        word = self._peek()
        if word in self.storage:
            self.at += 1
            return self.storage[word].name
        literal = _literal(word, context)
        if literal is None:
            return self._name("a variable or a literal")
        self.at += 1
        return literal

    def _number(self) -> int:
        literal = _literal(self._peek(), Type.U32)
        if not isinstance(literal, Const) or literal.type is Type.BOOL:
            raise self._expected("a number")
        self.at += 1
        return literal.value

    def _name(self, what: str) -> str:
        if not NAME.fullmatch(self._peek()):
            raise self._expected(what)
        return self._next()

    def _peek(self) -> str:
        return self.words[self.at] if self.at < len(self.words) else ""

    def _next(self) -> str:
        self.at += 1
        return self.words[self.at - 1]

    def _accept(self, word: str) -> bool:
        found = self._peek() == word
        self.at += found
        return found

    def _take(self, word: str) -> None:
        if not self._accept(word):
            raise self._expected(repr(word))

    def _expected(self, what: str) -> InvalidModule:
        found = repr(self._peek()[:40]) if self._peek() else "the end of the line"
        return self._error(f"expected {what}, found {found}")

    def _error(self, cause: str, at: int | None = None) -> InvalidModule:
        line = self.lines[self.number - 1].rstrip()
        starts = [match.start() for match in _WORD.finditer(line)] + [len(line)]
        column = starts[min(self.at if at is None else at, len(starts) - 1)] + 1
        return InvalidModule(cause, self.path, self.number, column)


def _unix(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _literal(word: str, context: Type) -> Const | Undef | None:
    """A bare number or `undef` takes the type that its place asks for."""
    if word in LITERAL_WORDS:
        if word.startswith("undef"):
            return Undef(_TYPES.get(word.removeprefix("undef."), context))
        return TRUE if word == "true" else FALSE
    match = _NUMBER.fullmatch(word)
    if match is None:
        return None
    digits, suffix = match.groups()
    type_ = _TYPES[suffix] if suffix else Type.U32 if context is Type.BOOL else context
    return Const(type_, int(digits, 16 if digits[1:2] in ("x", "X") else 10))

"""Reads the graph of Luisa's debug dumps, whether nested, flat or wrapped in JSON.

Luisa has no reader for these, so a reduced one could not be replayed.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from ....base.limits import MAX_NESTING
from ...document import Size, size_of
from ...edits import Aspect, Edit, Part
from ...errors import FormatError
from ...outline import Block, Ending, Function, Outline
from ..ssa.model import titles

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_TOKEN = re.compile(
    rf'//[^\n]*|\[(?:{_STRING}|[^\]"\[])*+\]|{_STRING}|%\d+\s*+:\s*+\{{|[%\w.-]+|\S'
)
_NAME = re.compile(rf"{_STRING}|\bname\s*=\s*(\w+)")
_ID = re.compile(r"%\d+")
_ENDINGS = {
    **dict.fromkeys(("br", "break", "continue", "loop", "simple_loop"), Ending.JUMP),
    **dict.fromkeys(("ray_query_loop", "outline", "autodiff"), Ending.JUMP),
    **dict.fromkeys(("cond_br", "if"), Ending.BRANCH),
    **dict.fromkeys(("switch", "indexed_branch"), Ending.SWITCH),
    **dict.fromkeys(("return", "raster_discard", "coro_terminate"), Ending.RETURN),
    "unreachable": Ending.UNREACHABLE,
    "coro_suspend": Ending.SUSPEND,
    "ray_query_dispatch": Ending.OTHER,
}
LOST_ORDER = (
    "a debug dump loses the order of blocks and the unreachable ones, on which a failure can "
    "depend; capture interchange text (xir_to_interchange_text) to keep them"
)


@dataclass(frozen=True, slots=True)
class DebugDump:
    """A document that can be shown and converted, but not edited."""

    path: str
    text: str
    functions: Outline
    opcodes: dict[str, str] = field(compare=False)
    """The opcode of each block's terminator."""
    format: str = "xir"

    def render(self) -> bytes:
        return self.text.encode(errors="surrogateescape")

    def size(self) -> Size:
        return size_of(self.functions, len(self.text))

    def outline(self) -> Outline:
        return self.functions

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        return ()

    def apply(self, edit: Edit) -> Self | None:
        cause = (
            "a debug dump cannot be reduced, because Luisa cannot read one back; capture "
            "interchange text, or `cfgcut convert` this to a module of the same shape"
        )
        raise FormatError(cause, self.path)


def read(text: str, path: str) -> DebugDump:
    reader = _Reader(text, path)
    return DebugDump(path, text, reader.outline(), reader.opcodes)


def read_json(text: str, path: str) -> DebugDump:
    try:
        envelope = json.loads(text)
    except json.JSONDecodeError as error:
        raise FormatError(f"not valid JSON: {error.msg}", path, error.lineno, error.colno) from None
    except (ValueError, RecursionError):
        raise FormatError("this JSON nests too deeply, or has a huge number", path, 1, 1) from None
    match envelope:
        case {"schema": "luisa.xir.debug", "version": 1, "text": str() as dump} if dump.strip():
            return replace(read(dump, f'{path} (in "text")'), path=path, text=text)
    cause = 'expected "schema": "luisa.xir.debug", "version": 1 and a dump in "text"'
    raise FormatError(cause, path, 1, 1)


@dataclass(slots=True)
class _Draft:
    """A block as it is read. Each instruction is its tokens, with inline blocks as their labels."""

    label: str
    offset: int
    instructions: list[list[str]] = field(default_factory=list)
    words: list[str] = field(default_factory=list)


class _Reader:
    def __init__(self, text: str, path: str) -> None:
        self._text, self._path = text, path
        self._matches = (m for m in _TOKEN.finditer(text) if not m.group().startswith("//"))
        self._constants: dict[str, int] = {}
        self.opcodes: dict[str, str] = {}

    def _error(self, cause: str, offset: int) -> FormatError:
        return FormatError.at(cause, self._path, self._text, offset)

    def outline(self) -> Outline:
        names: dict[str, str] = {}
        bodies: dict[str, dict[str, _Draft]] = {}
        words: list[str] = []
        name, depth = "", 0
        for match in self._matches:
            token = match.group()
            if token == "(":
                depth += 1
            elif token == ")":
                depth -= 1
            if token[0] == "[":
                name = name if words else "".join(_NAME.findall(token))
            elif token == "define" and len(words) > 1:
                names[words[1]], bodies[words[1]] = name, self._body(words[1])
                words, name = [], ""
            elif token == ";" and not depth:
                self._note_constant(words)
                words, name = [], ""
            else:
                words.append(token)
        if words:
            raise FormatError.truncated("a declaration", self._path, self._text)
        title = titles(names)
        return tuple(Function(title[f], tuple(self._blocks(body))) for f, body in bodies.items())

    def _note_constant(self, words: list[str]) -> None:
        """Records the value of a declaration, if it is that of an integer constant."""
        match words:
            case ["const", value, ":", _, "=", digits]:
                if re.fullmatch("(?:[0-9a-f]{2}){1,8}", digits):
                    self._constants[value] = int.from_bytes(bytes.fromhex(digits), "little")

    def _body(self, function: str) -> dict[str, _Draft]:
        """Reads a function's blocks, which in a nested dump stand inside their terminators."""
        drafts: dict[str, _Draft] = {}
        stack: list[_Draft] = []

        def begin(label: str, offset: int) -> _Draft:
            if label in drafts:
                raise self._error(f"block {label} is defined twice", offset)
            drafts[label] = _Draft(label, offset)
            return drafts[label]

        for match in self._matches:
            token, offset = match.group(), match.start()
            if token[0] == "[":
                continue
            if token[-1] == "{":
                label = token.partition(":")[0].strip()
                if stack:
                    stack[-1].words.append(label)
                if len(stack) == MAX_NESTING:
                    raise self._error(f"blocks nest past the limit of {MAX_NESTING:,}", offset)
                stack.append(_Draft("", offset) if token == "{" else begin(label, offset))
            elif not stack:
                if token == ";" and drafts:
                    return drafts
                if token != ",":
                    raise self._error(f"expected a block, found {token[:40]!r}", offset)
            elif token == "}":
                stack.pop()
            elif token == ";":
                stack[-1].instructions.append(stack[-1].words)
                stack[-1].words = []
            elif token[0] == "%" and stack[-1].words[1:3] == [":"]:  # a flat dump's label
                stack[-1] = begin(stack[-1].words[0], offset)
                stack[-1].words.append(token)
            else:
                stack[-1].words.append(token)
        raise FormatError.truncated(f"function {function}", self._path, self._text)

    def _blocks(self, drafts: dict[str, _Draft]) -> Iterator[Block]:
        resumes = {
            words[1]: label
            for label, draft in drafts.items()
            for words in map(_operation, draft.instructions)
            if len(words) > 1 and words[0] == "coro_resume"
        }
        for label, draft in drafts.items():
            op, *words = _operation(draft.instructions[-1] if draft.instructions else []) or [""]
            if op not in _ENDINGS:
                raise self._error(f"block {label} does not end in a terminator", draft.offset)
            ending, self.opcodes[label] = _ENDINGS[op], op
            roles, value, targets, cases = _edges(op, words)
            if ending is Ending.SUSPEND:
                targets = [resumes.get(token, f"for resume {token}") for token in words[:1]]
            if not ending.fits(len(targets)):
                raise self._error(f"the {op} of block {label} has the wrong operands", draft.offset)
            if missing := [target for target in targets if target not in drafts]:
                cause = (
                    f"this dump is incomplete: {label} leads to a block {missing[0]} that it "
                    "lacks, as Luisa's debug printer leaves some out; capture interchange text"
                )
                raise self._error(cause, draft.offset)
            slot = None
            if (number := self._constants.get(value)) is not None:
                if ending is Ending.BRANCH:
                    slot = 0 if number else 1
                elif ending is Ending.SWITCH:
                    slot = cases.index(str(number)) + 1 if str(number) in cases else 0
            merge, update = (roles.get(role) for role in ("merge", "update"))
            yield Block(
                label,
                ending,
                tuple(targets),
                statements=len(draft.instructions) - 1,
                payload=_has_payload(draft, value),
                constant=slot,
                merge=merge if merge in drafts else None,  # a flat dump omits an unreachable one
                continue_target=update if update in drafts else None,
            )


def _operation(instruction: list[str]) -> list[str]:
    """Returns an instruction's opcode and operands, without its id and type."""
    return instruction[instruction.index("=") + 1 :] if "=" in instruction else []


def _edges(op: str, words: list[str]) -> tuple[dict[str, str], str, list[str], list[str]]:
    """Returns a terminator's declared roles, deciding value, targets and case values."""
    if _ENDINGS[op] in (Ending.RETURN, Ending.UNREACHABLE, Ending.SUSPEND):
        return {}, "", [], []
    operands: list[list[str]] = [[]]
    for word in words:
        if word == ",":
            operands.append([])
        else:
            operands[-1].append(word)
    value = "" if _ENDINGS[op] is Ending.JUMP else "".join(operands.pop(0))
    declared = ("merge", "body", "update") if op == "loop" else ("merge",)
    roles = {o[0]: o[-1] for o in operands if o and o[0] in declared}
    edges = [o for o in operands if o and o[0] not in declared and _ID.fullmatch(o[-1])]
    edges.sort(key=lambda operand: operand[0] != "default")
    return roles, value, [o[-1] for o in edges], [o[-2] for o in edges[1:] if len(o) > 1]


def _has_payload(draft: _Draft, value: str) -> bool:
    """Whether a block does more than to compute `value`, on which it branches."""
    condition = {value}
    for instruction in reversed(draft.instructions[:-1]):
        operation = _operation(instruction)
        if instruction and instruction[0] in condition:
            condition.update(operation)
        elif operation[:1] not in (["alloca"], ["coro_resume"]):
            return True
    return False

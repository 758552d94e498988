"""An LLVM module as a list of top-level entities, of which only function bodies have structure.

An entity that was never edited keeps its source, comments and all.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from .instructions import PADS, Instruction
from .syntax import NAME, TYPE_SIGIL, first_type, mask

_SYMBOL = re.compile(rf"(?<![-\w$.%])(?:[@${TYPE_SIGIL}]{NAME}|[!#]\d+|comdat\b(?!\s*\())")
_KERNEL = re.compile(r"\b(?:amdgpu_(?:kernel|[cpvghel]s)|ptx_kernel|spir_kernel)\b")
SHADER = mask('"hlsl.shader"')


@dataclass(frozen=True, eq=False)
class Phi:
    key: str
    head: str  # `phi`, flags and type
    incoming: Mapping[str, str]  # one value for each predecessor, however many edges it has
    attachments: str = ""

    opcode = "phi"
    is_debug, is_pure = False, True

    @cached_property
    def type(self) -> str | None:
        return first_type(self.head)

    @property
    def uses(self) -> tuple[str, ...]:
        return tuple(value for value in self.incoming.values() if value[0] == "%")

    def with_incoming(self, incoming: Mapping[str, str]) -> "Phi":
        return self if incoming == self.incoming else replace(self, incoming=incoming)


class Block(NamedTuple):
    label: str  # with its `%`
    phis: tuple[Phi, ...]
    body: tuple[Instruction, ...]
    terminator: Instruction

    @property
    def is_pad(self) -> bool:
        first = next((step for step in self.body if not step.is_record), self.terminator)
        return first.opcode in PADS


class Parameter(NamedTuple):
    code: str  # type and attributes
    name: str
    added: bool = False  # by an edit, so it may go with its last use


class Kind(Enum):
    DEFINITION = auto()
    DECLARATION = auto()
    VARIABLE = auto()  # or an alias
    TYPE = auto()
    COMDAT = auto()
    ATTRIBUTES = auto()
    NODE = auto()
    NAMED_METADATA = auto()
    DIRECTIVE = auto()  # target, source_filename, module asm and the like


def symbols_in(code: str, owner: str) -> frozenset[str]:
    """The globals, types, comdats, attribute groups and metadata nodes that some code names."""
    found = set(_SYMBOL.findall(code))
    if "comdat" in found:
        found.add(f"${owner[1:]}")
    return frozenset(found)


@dataclass(frozen=True, eq=False)
class Line:
    """Any entity but a definition."""

    kind: Kind
    name: str
    code: str
    source: str | None = None

    @cached_property
    def symbols(self) -> frozenset[str]:
        return symbols_in(self.code, self.name)

    def respelled(self, change: Callable[[str], str]) -> "Line":
        code = change(self.code)
        return self if code == self.code else Line(self.kind, self.name, code)


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    head: str  # from `define` up to the name
    parameters: tuple[Parameter, ...]
    variadic: bool
    tail: str  # between the parameters and the body
    blocks: tuple[Block, ...]
    source: str | None = None
    short_names: bool = False  # written as v0, b0 and so on, whatever the names here

    kind = Kind.DEFINITION

    def with_blocks(self, blocks: Iterable[Block]) -> "Function":
        return replace(self, blocks=tuple(blocks), source=None)

    def respelled(self, change: Callable[[str], str]) -> "Function":
        """Changes each piece of its code. Keeps the source if nothing changes."""
        if change(self.code) == self.code:
            return self

        def phi(old: Phi) -> Phi:
            incoming = {source: change(value) for source, value in old.incoming.items()}
            return Phi(old.key, change(old.head), incoming, change(old.attachments))

        return replace(
            self,
            head=change(self.head),
            parameters=tuple(p._replace(code=change(p.code)) for p in self.parameters),
            tail=change(f" {self.tail}").strip(),
        ).with_blocks(
            Block(
                block.label,
                tuple(map(phi, block.phis)),
                tuple(step.rewritten(change(step.code)) for step in block.body),
                block.terminator.rewritten(change(block.terminator.code)),
            )
            for block in self.blocks
        )

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.body
            yield block.terminator

    @cached_property
    def graph(self) -> dict[str, tuple[str, ...]]:
        return {block.label: block.terminator.targets for block in self.blocks}

    @cached_property
    def definitions(self) -> dict[str, Instruction | Phi]:
        phis = [phi for block in self.blocks for phi in block.phis]
        values: list[Instruction | Phi] = [*phis, *self.instructions()]
        return {value.key: value for value in values}

    @cached_property
    def used(self) -> frozenset[str]:
        return frozenset(name for value in self.definitions.values() for name in value.uses)

    @cached_property
    def return_type(self) -> str | None:
        return first_type(self.head)

    @cached_property
    def code(self) -> str:
        """All its text, in no useful order: for searching."""
        pieces = [self.head, f" {self.tail}", *[parameter.code for parameter in self.parameters]]
        for block in self.blocks:
            for phi in block.phis:
                pieces += (phi.head, *phi.incoming.values(), phi.attachments)
        return "\n".join(pieces + [instruction.code for instruction in self.instructions()])

    @cached_property
    def symbols(self) -> frozenset[str]:
        return symbols_in(self.code, self.name)

    @cached_property
    def needed(self) -> frozenset[str]:
        """The keys of all that has an effect, and of all that those use."""
        roots = [step.key for step in self.instructions() if not (step.is_pure or step.is_debug)]
        return frozenset(self.slice(roots))

    def slice(self, keys: list[str]) -> set[str]:
        found, definitions = set(keys), self.definitions
        while keys:
            for name in definitions[keys.pop()].uses:
                if name not in found and name in definitions:
                    found.add(name)
                    keys.append(name)
        return found


Entity = Line | Function


class Dialect(NamedTuple):
    """How to spell the variable from which unknown values are loaded."""

    definition: str
    pointer_type: str

    @property
    def pointer(self) -> str:
        return f"{self.pointer_type} {UNKNOWN}"


UNKNOWN = "@cfgcut.any"


@dataclass(frozen=True, eq=False)
class Module:
    entities: tuple[Entity, ...]
    dialect: Dialect
    trailer: str = ""  # the comments after the last entity

    def with_entities(self, entities: Iterable[Entity]) -> "Module":
        return replace(self, entities=tuple(entities))

    def with_functions(self, functions: list[Function]) -> "Module":
        new = {function.name: function for function in functions}
        entities = [new.get(e.name, e) if e.kind is Kind.DEFINITION else e for e in self.entities]
        if UNKNOWN not in self.names and any(UNKNOWN in function.code for function in functions):
            first = next(k for k, entity in enumerate(entities) if entity.kind is Kind.DEFINITION)
            entities.insert(first, Line(Kind.VARIABLE, UNKNOWN, self.dialect.definition))
        return self.with_entities(entities)

    def respelled(self, change: Callable[[str], str], where: Callable[[Entity], bool]) -> "Module":
        return self.with_entities(e.respelled(change) if where(e) else e for e in self.entities)

    @cached_property
    def names(self) -> dict[str, Entity]:
        return {entity.name: entity for entity in self.entities}

    @cached_property
    def functions(self) -> dict[str, Function]:
        return {entity.name: entity for entity in self.entities if isinstance(entity, Function)}

    @cached_property
    def users(self) -> dict[str, list[Entity]]:
        """For each function, the entities that name it."""
        users: dict[str, list[Entity]] = {}
        for entity in self.entities:
            if "@" in entity.code:
                for name in entity.symbols & self.functions.keys():
                    users.setdefault(name, []).append(entity)
        return users

    @cached_property
    def entry_points(self) -> frozenset[str]:
        """The kernels and shaders."""
        groups = {e.name for e in self.entities if e.kind is Kind.ATTRIBUTES and SHADER in e.code}
        annotated: set[str] = set()
        if "!nvvm.annotations" in self.names:
            for node in self.names["!nvvm.annotations"].symbols & self.names.keys():
                annotated |= self.names[node].symbols
        return frozenset(
            name
            for name, function in self.functions.items()
            if _KERNEL.search(function.head)
            or SHADER in function.tail
            or name in annotated
            or not groups.isdisjoint(function.tail.split())
        )

"""A module in SSA form. Opcodes and literals are carried as the file spelled them."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from ...outline import Ending


class Literal(NamedTuple):
    """An operand that is no id: a token of text, or little-endian words and their kind."""

    value: str | bytes
    kind: str = ""

    def number(self) -> int | None:
        if isinstance(self.value, bytes):
            return int.from_bytes(self.value, "little")
        try:
            return int(self.value, 0)
        except ValueError:
            return None


Operand: TypeAlias = str | Literal
"""A string is an id."""


class Statement(NamedTuple):
    op: str
    result: str | None
    type: str | None
    operands: tuple[Operand, ...]  # a phi's are value, label, value, label...
    key: str | int  # names it through every edit: its result, or else its place in the first file
    note: str = ""  # metadata and comments

    def ids(self) -> list[str]:
        return [operand for operand in self.operands if isinstance(operand, str)]


class Exit(NamedTuple):
    """A terminator, and the roles that it declares."""

    ending: Ending
    op: str = ""  # empty for the format's plain opcode for this ending
    targets: tuple[str, ...] = ()
    value: str | None = None  # the condition, selector, frame or returned value
    cases: tuple[Literal, ...] = ()  # one for each target but the first
    rest: tuple[Operand, ...] = ()
    merge: str | None = None
    continue_target: str | None = None
    body: str | None = None
    controls: tuple[Operand, ...] = ()  # what the declaration holds besides its roles
    result: str | None = None
    note: str = ""

    @property
    def roles(self) -> tuple[str, ...]:
        if self.merge is None:
            return ()
        return tuple(filter(None, (self.merge, self.continue_target, self.body)))

    def becomes(self, ending: Ending, *targets: str) -> "Exit":
        return Exit(ending, targets=targets, result=self.result, note=self.note)

    def undeclared(self) -> "Exit":
        if len(self.targets) == 1:
            return self.becomes(Ending.JUMP, *self.targets)
        return self._replace(op="", merge=None, continue_target=None, body=None, controls=())


class Block(NamedTuple):
    statements: tuple[Statement, ...]
    exit: Exit
    note: str = ""
    trailer: tuple[Statement, ...] = ()  # what stands between the terminator and the next block


class Function(NamedTuple):
    title: str  # its name in the outline
    definition: Statement  # its type is the type returned
    parameters: tuple[Statement, ...]
    blocks: dict[str, Block]  # in file order; never changed once the function is made
    entry: str  # empty for a function with no body
    preamble: tuple[Statement, ...] = ()

    def graph(self) -> dict[str, tuple[str, ...]]:
        """The entry comes first."""
        return {self.entry: (), **{label: b.exit.targets for label, b in self.blocks.items()}}

    def structural_graph(self) -> dict[str, tuple[str, ...]]:
        """Counts declared roles as edges. They come first, so a merge is ordered after its arms."""
        edges = {label: b.exit.roles + b.exit.targets for label, b in self.blocks.items()}
        return {self.entry: (), **edges}

    def exits(self) -> dict[str, Exit]:
        return {label: block.exit for label, block in self.blocks.items()}

    def with_exits(self, exits: Mapping[str, Exit]) -> "Function":
        changed = {label: self.blocks[label]._replace(exit=new) for label, new in exits.items()}
        return self._replace(blocks=self.blocks | changed)

    def statements(self) -> Iterator[Statement]:
        yield from (*self.preamble, self.definition, *self.parameters)
        for block in self.blocks.values():
            yield from block.statements
            yield from block.trailer


class Program(NamedTuple):
    globals: tuple[Statement, ...]
    functions: tuple[Function, ...]
    bound: int  # no id is this number or a greater one
    trailer: tuple[Statement, ...] = ()

    def blocks(self) -> Iterator[tuple[str, Block]]:
        return (item for function in self.functions for item in function.blocks.items())

    def statements(self) -> Iterator[Statement]:
        yield from self.globals
        for function in self.functions:
            yield from function.statements()
        yield from self.trailer

    def rewritten(self, change: Callable[[Statement], Statement | None]) -> "Program":
        """Each statement as `change` gives it, or dropped where that is None."""

        def each(statements: tuple[Statement, ...]) -> tuple[Statement, ...]:
            return tuple(filter(None, map(change, statements)))

        def function(f: Function) -> Function:
            blocks = {
                label: b._replace(statements=each(b.statements), trailer=each(b.trailer))
                for label, b in f.blocks.items()
            }
            definition = change(f.definition) or f.definition
            parameters, preamble = each(f.parameters), each(f.preamble)
            return Function(f.title, definition, parameters, blocks, f.entry, preamble)

        functions = tuple(map(function, self.functions))
        return Program(each(self.globals), functions, self.bound, each(self.trailer))

    def filtered(self, keep: Callable[[Statement], bool]) -> "Program":
        return self.rewritten(lambda statement: statement if keep(statement) else None)


def titles(names: dict[str, str]) -> dict[str, str]:
    """From each function's id and its name, which may be empty or shared, to a unique title."""
    taken = set(names)
    chosen = {}
    for identifier, name in names.items():
        chosen[identifier] = name if name and name not in taken else identifier
        taken.add(name)
    return chosen

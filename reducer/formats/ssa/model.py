"""A module in SSA form. Opcodes and literals are carried as the file wrote them.

Blocks, functions and programs never change, and each caches its own analyses. An edit reuses those
that it does not touch, so they are neither analysed nor printed again. Each is a subclass of a
named tuple, because a named tuple itself has no `__dict__` to cache in.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from itertools import chain
from operator import is_
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from ....base.graph import Dominators, predecessors
from ...outline import Ending

_Analysis = TypeVar("_Analysis", bound=Callable[..., Any])

MISSING = ""
"""An operand for which an edit has no value, and leaves the choice to the repair."""
ADDED = -1
"""The key of a parameter that an edit added, and that may therefore go with its last use."""


def cached(analysis: _Analysis) -> _Analysis:
    """Caches an analysis in its first argument. The other arguments must not affect the result."""

    @wraps(analysis)
    def recall(owner: Any, *context: Any) -> Any:
        answers = owner.__dict__
        if key not in answers:
            answers[key] = analysis(owner, *context)
        return answers[key]

    key = _key(analysis)
    return cast(_Analysis, recall)


def prime(owner: object, analysis: Callable[..., Any], answer: object) -> None:
    """Gives a `cached` analysis an answer that the caller already has."""
    owner.__dict__[_key(analysis)] = answer


def _key(analysis: Callable[..., Any]) -> str:
    return f"{analysis.__module__}.{analysis.__name__}"


class Literal(NamedTuple):
    """An operand that is no value: a token of text, or little-endian words and their kind."""

    value: str | bytes
    kind: str = ""

    def number(self) -> int | None:
        """Returns the integer that it stands for, if it is one."""
        if isinstance(self.value, bytes):
            return int.from_bytes(self.value, "little")
        try:
            return int(self.value, 0)
        except ValueError:
            return None


Operand: TypeAlias = str | Literal
"""A string is a value: an id, or a constant of a format that writes its constants in place."""


class Statement(NamedTuple):
    """An instruction other than a terminator, or a parameter or a global."""

    op: str
    result: str | None
    type: str | None
    operands: tuple[Operand, ...]
    key: str | int  # names it through every edit: its result, or else its place in the first file
    note: str = ""  # metadata and comments
    sources: tuple[str, ...] | None = None  # of a phi: the block from which each operand comes
    form: Any = None  # whatever else the format needs to write it

    def ids(self) -> list[str]:
        """Returns the operands that are values."""
        return [operand for operand in self.operands if isinstance(operand, str)]

    def incoming(self) -> dict[str, str]:
        """Returns a phi's value for each predecessor."""
        return dict(zip(self.sources or (), self.ids(), strict=False))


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
    result: str | None = None  # in a format that gives terminators an id
    note: str = ""
    type: str | None = None  # of the value, in a format that writes it
    action: Statement | None = None  # what it does besides branching: an invoke's call, say

    @property
    def roles(self) -> tuple[str, ...]:
        """The merge, continue target and body that it declares."""
        if self.merge is None:
            return ()
        return tuple(filter(None, (self.merge, self.continue_target, self.body)))

    @property
    def decides(self) -> bool:
        """Whether its value chooses the successor."""
        return self.ending is Ending.BRANCH or self.ending is Ending.SWITCH

    @property
    def returns(self) -> bool:
        """Whether it is an ordinary return, unlike `OpKill`, say."""
        return self.ending is Ending.RETURN and not self.op

    def ids(self) -> list[str]:
        """Returns the values that it uses, apart from those of its action."""
        if self.value:
            ids = [self.value]
        elif self.decides:
            ids = [MISSING]
        else:
            ids = []
        if self.rest:
            ids += [operand for operand in self.rest if isinstance(operand, str)]
        return ids

    def becomes(self, ending: Ending, *targets: str) -> "Exit":
        """Returns a plain exit of another kind, which keeps only this one's id and metadata."""
        return Exit(ending, targets=targets, result=self.result, note=self.note)

    def undeclared(self) -> "Exit":
        """Returns the exit without its roles."""
        if len(self.targets) == 1:
            return self.becomes(Ending.JUMP, *self.targets)
        return self._replace(op="", merge=None, continue_target=None, body=None, controls=())


class _Block(NamedTuple):
    statements: tuple[Statement, ...]
    exit: Exit
    note: str = ""
    trailer: tuple[Statement, ...] = ()  # what stands between the terminator and the next block


class Block(_Block):
    """A basic block: its statements, phis included, and its exit."""

    def steps(self) -> tuple[Statement, ...]:
        """Returns the statements, followed by the exit's action if it has one."""
        return (*self.statements, self.exit.action) if self.exit.action else self.statements

    def with_statements(self, statements: Iterable[Statement | None]) -> "Block":
        """Returns the block with these statements, skipping None.

        If they are the ones that it has, it returns itself, and so keeps its analyses.
        """
        new = tuple(filter(None, statements))
        return self if _same(new, self.statements) else Block(new, *self[1:])

    def with_exit(self, exit_: Exit) -> "Block":
        return self if exit_ is self.exit else Block(self.statements, exit_, *self[2:])

    def rewritten(self, change: Callable[[Statement], Statement | None]) -> "Block":
        """Applies `change` to each statement, and drops those for which it returns None.

        The exit's action may change, but is never dropped.
        """
        block, action = self.with_statements(map(change, self.statements)), self.exit.action
        new_action = change(action) if action else None
        if new_action and new_action is not action:
            block = block.with_exit(self.exit._replace(action=new_action))
        trailer = tuple(filter(None, map(change, self.trailer)))
        return block if _same(trailer, self.trailer) else block._replace(trailer=trailer)


class _Function(NamedTuple):
    title: str  # its name in the outline
    definition: Statement  # its type is the type returned
    parameters: tuple[Statement, ...]
    blocks: dict[str, Block]  # in file order
    entry: str  # empty for a function with no body
    preamble: tuple[Statement, ...] = ()


class Function(_Function):
    """A function, which has no blocks if it is only declared."""

    @property
    def name(self) -> str:
        """The id by which calls name it."""
        return self.definition.result or ""

    @cached
    def graph(self) -> dict[str, tuple[str, ...]]:
        """Returns each block's successors, with the entry first."""
        return {self.entry: (), **{label: b.exit.targets for label, b in self.blocks.items()}}

    @cached
    def sources(self) -> dict[str, list[str]]:
        """Returns each block's predecessors, once for each edge."""
        return predecessors(self.graph())

    @cached
    def dominators(self) -> Dominators[str]:
        return Dominators(self.graph())

    @cached
    def has_roles(self) -> bool:
        return any(block.exit.merge for block in self.blocks.values())

    def structural_graph(self) -> dict[str, tuple[str, ...]]:
        """Returns the graph with declared roles as edges too, as SPIR-V defines it.

        The roles come first, so that reverse postorder puts a merge after its arms.
        """
        edges = {label: b.exit.roles + b.exit.targets for label, b in self.blocks.items()}
        return {self.entry: (), **edges}

    @cached
    def structural_dominators(self) -> Dominators[str]:
        return Dominators(self.structural_graph()) if self.has_roles() else self.dominators()

    @cached
    def definitions(self) -> dict[str, Statement]:
        """Returns the statement that defines each parameter and each computed value."""
        return {s.result: s for s in chain(self.parameters, self.steps()) if s.result}

    def exits(self) -> dict[str, Exit]:
        return {label: block.exit for label, block in self.blocks.items()}

    def steps(self) -> Iterator[Statement]:
        """Yields what the blocks execute: their statements, and the actions of their exits."""
        return chain.from_iterable(map(Block.steps, self.blocks.values()))

    def statements(self) -> Iterator[Statement]:
        """Yields every statement in file order, the head and the parameters included."""
        yield from (*self.preamble, self.definition, *self.parameters)
        for block in self.blocks.values():
            yield from block.steps()
            yield from block.trailer

    def with_blocks(self, blocks: Mapping[str, Block]) -> "Function":
        """Returns the function with these blocks in place of those that have their labels.

        If no edge changes, the analyses of the graph carry over.
        """
        changed = {label: b for label, b in blocks.items() if b is not self.blocks[label]}
        if not changed:
            return self
        function = self._replace(blocks=self.blocks | changed)
        if all(b.exit.targets == self.blocks[label].exit.targets for label, b in changed.items()):
            vars(function).update((k, v) for k, v in vars(self).items() if k in _OF_THE_GRAPH)
        return function

    def with_exits(self, exits: Mapping[str, Exit]) -> "Function":
        return self.with_blocks({b: self.blocks[b].with_exit(new) for b, new in exits.items()})

    def rewritten(self, change: Callable[[Statement], Statement | None]) -> "Function":
        """Applies `change` to each statement, and drops those for which it returns None."""
        function = self.with_blocks(
            {label: b.rewritten(change) for label, b in self.blocks.items()}
        )
        definition = change(self.definition) or self.definition
        parameters = tuple(filter(None, map(change, self.parameters)))
        preamble = tuple(filter(None, map(change, self.preamble)))
        if (definition, parameters, preamble) == (self.definition, self.parameters, self.preamble):
            return function
        return function._replace(definition=definition, parameters=parameters, preamble=preamble)


_OF_THE_GRAPH = {_key(each) for each in (Function.graph, Function.sources, Function.dominators)}


class _Program(NamedTuple):
    globals: tuple[Statement, ...]
    functions: tuple[Function, ...]
    bound: int  # no id is this number or a greater one
    trailer: tuple[Statement, ...] = ()
    form: Any = None  # whatever else the format knows of the whole file


class Program(_Program):
    """A whole module: its globals and its functions."""

    @cached
    def definitions(self) -> dict[str, Statement]:
        """Returns the statement that defines each global and each function."""
        heads = (function.definition for function in self.functions)
        return {s.result: s for s in chain(self.globals, heads) if s.result}

    @cached
    def bodies(self) -> dict[str, Function]:
        """Returns the functions that have blocks, by title."""
        return {function.title: function for function in self.functions if function.blocks}

    def blocks(self) -> Iterator[tuple[str, Block]]:
        return (item for function in self.functions for item in function.blocks.items())

    def statements(self) -> Iterator[Statement]:
        yield from self.globals
        for function in self.functions:
            yield from function.statements()
        yield from self.trailer

    def with_functions(self, functions: Iterable[Function]) -> "Program":
        """Returns the program with these functions in place of those that have their titles."""
        new = {function.title: function for function in functions}
        return self._replace(functions=tuple(new.get(f.title, f) for f in self.functions))

    def rewritten(self, change: Callable[[Statement], Statement | None]) -> "Program":
        """Applies `change` to each statement, and drops those for which it returns None."""
        return self._replace(
            globals=tuple(filter(None, map(change, self.globals))),
            functions=tuple(function.rewritten(change) for function in self.functions),
            trailer=tuple(filter(None, map(change, self.trailer))),
        )

    def filtered(self, keep: Callable[[Statement], bool]) -> "Program":
        return self.rewritten(lambda statement: statement if keep(statement) else None)


def _same(these: tuple[Statement, ...], those: tuple[Statement, ...]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


def titles(names: dict[str, str]) -> dict[str, str]:
    """Chooses a unique title for each function's id: its name, unless that is empty or taken."""
    taken = set(names)
    chosen = {}
    for identifier, name in names.items():
        chosen[identifier] = name if name and name not in taken else identifier
        taken.add(name)
    return chosen

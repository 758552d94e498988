"""What a format tells the shared edits: its types, its spellings and its rules."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from ...edits import Aspect, Part
from .model import Block, Exit, Function, Program, Statement, cached


class Simplifier(NamedTuple):
    """One kind of `Simplify`. Both functions take the dialect, which holds the program."""

    aspect: Aspect
    parts: Callable[[Any], Sequence[Part]]
    apply: Callable[[Any, Sequence[Any]], Program | None]


class Dialect(ABC):
    """One format's knowledge, opened on one program. It lives for one edit, and collects in `added`
    the globals, such as constants, that the edit comes to need."""

    local: ClassVar[str]
    """The opcode that declares a local variable."""
    argument: ClassVar[str]
    """The opcode that declares a parameter."""
    markers: ClassVar[frozenset[str]]
    """Opcodes that belong to their block, and are not offered for removal one by one."""
    notes: ClassVar[frozenset[str]] = frozenset()
    """Opcodes that only describe their operands: they keep none alive, and go when one goes."""
    uncounted: ClassVar[frozenset[str]] = frozenset()
    """Opcodes that the format does not count as instructions."""
    phi_per_edge: ClassVar[bool] = False
    """Whether a phi has an operand for each edge, rather than for each predecessor."""
    simplifiers: ClassVar[tuple[Simplifier, ...]] = ()
    """For the parts that only this format has."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.added: list[Statement] = []
        self.bound = program.bound

    def fresh(self) -> str:
        """A new label."""
        self.bound += 1
        return str(self.bound - 1)

    def fresh_value(self) -> str:
        return self.fresh()

    # Types and constants

    @abstractmethod
    def void(self) -> str: ...

    @abstractmethod
    def boolean(self) -> str: ...

    @abstractmethod
    def word(self) -> str:
        """The type of 32-bit integers."""

    @abstractmethod
    def is_void(self, type_: str | None) -> bool: ...

    @abstractmethod
    def width(self, type_: str | None) -> int | None:
        """The bits of a Boolean or integer type. None if `integer` cannot make its constants."""

    @abstractmethod
    def constant(self, value: str) -> int | None:
        """The number that a value stands for, if it is a Boolean or integer constant."""

    @abstractmethod
    def integer(self, type_: str, number: int) -> str:
        """The constant with these bits."""

    @abstractmethod
    def zero(self, type_: str) -> str | None:
        """The plainest constant of a type, if it has any."""

    def one(self, type_: str) -> str | None:
        """A constant that is not zero, of a floating-point or vector type."""
        return None

    def address(self, type_: str) -> str | None:
        """For a pointer type, the address of a global that is safe to load from and store to."""
        return None

    # What a statement is

    def type_at(self, user: Statement, value: str) -> str | None:
        """The type of an operand that the function does not define: a constant or a global."""
        definition = self.program.definitions().get(value)
        return definition.type if definition else None

    @abstractmethod
    def is_plain(self, definition: Statement) -> bool:
        """Whether any other value of its type may replace its result. None may replace a token or
        an XIR pointer."""

    @abstractmethod
    def is_pure(self, statement: Statement) -> bool:
        """Whether it may go along with its last use."""

    def is_skeleton(self, statement: Statement) -> bool:
        """Whether it is control flow in all but name, as a coroutine intrinsic is."""
        return False

    def is_lane(self, statement: Statement) -> bool:
        """Whether it gives a word that differs between a GPU's lanes."""
        return False

    @abstractmethod
    def operation(self, statement: Statement) -> tuple[str, Sequence[str]] | None:
        """Its name in the table of `folding`, and its operands in the order that that takes."""

    @abstractmethod
    def access(self, statement: Statement) -> tuple[str, str | None] | None:
        """For a load, its address and None. For a store, its address and the value stored."""

    def initial(self, local: Statement) -> str | None:
        """The value with which a local variable is declared."""
        return None

    @abstractmethod
    def call(self, statement: Statement) -> Sequence[str] | None:
        """For a call, the callee and then the arguments."""

    # Making statements

    @abstractmethod
    def compute(self, operation: str, left: str, right: str) -> Statement:
        """`add`, `xor` or `ult`, of two words."""

    @abstractmethod
    def select(
        self, type_: str, condition: str, if_true: str, if_false: str
    ) -> Statement | None: ...

    @abstractmethod
    def phi(self, result: str, type_: str | None) -> Statement:
        """A phi with no operands yet."""

    def parameter(self, function: Function, result: str, type_: str) -> Statement | None:
        """A new parameter for a function with no callers. None if it may not have one of this
        type."""
        return None

    @abstractmethod
    def unknown(
        self, type_: str, function: Function, known: Sequence[Statement]
    ) -> tuple[str | None, Sequence[Statement]]:
        """A Boolean or an integer that no compiler can fold, and the statements that make it.

        They may use the `known` values, and go at the end of the entry or among the parameters.
        """

    def sample(self) -> Statement | None:
        """Reads a word that is unknown afresh each time, if the format can."""
        return None

    def scratch(self) -> Sequence[Statement]:
        """What the entry must declare for `store`."""
        return ()

    @abstractmethod
    def store(self, scratch: Sequence[Statement], word: str) -> Statement: ...

    def with_signature(self, function: Function) -> Function:
        """Brings its head up to date with its parameters and the type that it returns."""
        return function

    @abstractmethod
    def with_arguments(self, call: Statement, kept: Sequence[bool], void: bool) -> Statement:
        """The call with only the `kept` arguments. With `void`, its callee no longer returns a
        value."""

    def host(self, caller: Function, callee: Function, call: Statement) -> Function | None:
        """The caller, made fit to hold the callee's body, unless this call cannot be inlined."""
        return caller

    def relocator(self, call: Statement) -> Callable[[Statement], Statement | None]:
        """Gives a statement of the callee as it must be in the caller."""
        return lambda statement: statement

    # Rules

    def accepts(self, user: Statement, index: int, value: str) -> bool:
        """Whether the statement would be valid and defined with this operand."""
        return True

    def heirs(self, definition: Statement) -> Iterable[str]:
        """The values that may take the place of one that is not plain."""
        return ()

    def without_operand(self, user: Statement, index: int) -> Statement | None:
        """The statement without an operand for which no stand-in was found, if that is valid."""
        return None

    def is_pinned(self, block: Block) -> bool:
        """Whether only special edges may lead to it."""
        return False

    def resume_slot(self, block: Block) -> int | None:
        """If the block ends in a switch that is a coroutine's suspend, the slot by which it
        resumes."""
        return None

    def narrowed(self, exit_: Exit, slots: Sequence[str | None]) -> Exit | None:
        """An exit that has an action, without the slots that are None. None if the action cannot
        stay."""
        return None

    def released(self, exit_: Exit) -> tuple[Statement, ...]:
        """The statements that stay of an exit's action when a plain exit replaces it: an invoke's
        call."""
        return ()

    def is_entry_point(self, function: Function) -> bool:
        """Whether it is called from outside, so that it stays as long as it can, and is void."""
        return False

    def has_fixed_parameters(self, function: Function) -> bool:
        """Whether the format forbids changing its parameters, even if all its calls were changed
        too."""
        return False

    @abstractmethod
    def mend(self, old: Function, function: Function) -> Function | None:
        """Restores the format's own rules after a change of shape, if that can be done."""

    def well_formed(self, function: Function) -> bool:
        """The rules on structure. They bind an edit only if the function obeyed them before."""
        return True

    def unwrappings(self, function: Function, labels: Container[str]) -> Iterator[Function]:
        """Ways to unwrap these headers that change edges, for when the plain ways are invalid."""
        return iter(())

    # Globals

    def symbols(self, function: Function) -> Counter[str]:
        """How often a function names each id. Those of its own need not be among them."""
        return _named(function)

    def needs(self, statement: Statement) -> Iterable[str]:
        """The ids that a global keeps alive. One that only describes another keeps none."""
        return filter(None, (statement.type, *statement.ids()))

    def named_by_globals(self) -> set[str]:
        """The ids that globals refer to. Only the functions among them matter to callers."""
        program = self.program
        return {name for s in (*program.globals, *program.trailer) for name in self.needs(s)}

    def is_essential(self, statement: Statement) -> bool:
        """Whether a global must stay although nothing uses it."""
        return False

    def is_incidental(self, statement: Statement) -> bool:
        """Whether a global may go along with its last use."""
        return True

    def is_global(self, value: str) -> bool:
        """Whether a value is made from a global's address, and a parameter could take its place."""
        return False

    def without_functions(self, program: Program, gone: Sequence[Function]) -> Program | None:
        """Declares those that are still named, if the format can; else their calls will go."""
        return program

    def detail(self) -> int:
        """The program's size in all that is not a block, an instruction or an edge."""
        program = self.program
        return _weight((*program.globals, *program.trailer)) + sum(map(_detail, program.functions))

    @abstractmethod
    def finish(self, program: Program) -> Program | None:
        """Adds what was collected, and drops what described something that is now gone."""


@cached
def _named(function: Function) -> Counter[str]:
    named = Counter(name for s in function.statements() for name in (s.type or "", *s.ids()))
    named.update(name for block in function.blocks.values() for name in block.exit.ids())
    return named


def _weight(statements: Iterable[Statement]) -> int:
    return sum(1 + len(s.operands) + len(s.note) for s in statements)


@cached
def _detail(function: Function) -> int:
    blocks = function.blocks.values()
    notes = sum(len(b.exit.rest) + len(b.exit.note) + len(b.note) for b in blocks)
    return _weight(function.statements()) + notes

"""What a format tells the shared edits: its types, its instructions and its rules."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from ...edits import Aspect, Part
from .model import Block, Exit, Function, Program, Statement, cached


class Simplifier(NamedTuple):
    """One kind of `Simplify`: how to list its parts, and how to remove some.

    Both functions take the dialect, which holds the program.
    """

    aspect: Aspect
    parts: Callable[[Any], Sequence[Part]]
    apply: Callable[[Any, Sequence[Any]], Program | None]


class Dialect(ABC):
    """One format's knowledge, opened on one program.

    A dialect lives for one edit. It collects in `added` the globals, such as constants, that the
    edit comes to need.
    """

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
        """Returns an unused label."""
        self.bound += 1
        return str(self.bound - 1)

    def fresh_value(self) -> str:
        """Returns an unused name for a value."""
        return self.fresh()

    # Types and constants

    @abstractmethod
    def void(self) -> str: ...

    @abstractmethod
    def boolean(self) -> str: ...

    @abstractmethod
    def word(self) -> str:
        """Returns the type of 32-bit integers."""

    @abstractmethod
    def is_void(self, type_: str | None) -> bool: ...

    @abstractmethod
    def width(self, type_: str | None) -> int | None:
        """Returns the bits of a Boolean or integer type, if `integer` can make its constants."""

    @abstractmethod
    def constant(self, value: str) -> int | None:
        """Returns the number that a value stands for, if it is a Boolean or integer constant."""

    @abstractmethod
    def integer(self, type_: str, number: int) -> str:
        """Returns the constant of this type with these bits."""

    @abstractmethod
    def zero(self, type_: str) -> str | None:
        """Returns the simplest constant of a type, if it has any."""

    def one(self, type_: str) -> str | None:
        """Returns a constant that is not zero, if the type is a floating-point or vector type."""
        return None

    def address(self, type_: str) -> str | None:
        """Returns a global that is safe to load from and store to, if the type is a pointer."""
        return None

    # What a statement is

    def type_at(self, user: Statement, value: str) -> str | None:
        """Returns the type of an operand that is a constant or a global."""
        definition = self.program.definitions().get(value)
        return definition.type if definition else None

    @abstractmethod
    def is_replaceable(self, definition: Statement) -> bool:
        """Whether any other value of its type may replace a statement's result.

        That is not so for an LLVM token, or an XIR pointer.
        """

    @abstractmethod
    def is_pure(self, statement: Statement) -> bool:
        """Whether a statement has no side effect, and so may go along with its last use."""

    def is_control_intrinsic(self, statement: Statement) -> bool:
        """Whether a statement is control flow in all but name, as a coroutine intrinsic is."""
        return False

    def reads_thread_id(self, statement: Statement) -> bool:
        """Whether a statement gives a word that differs between a GPU's threads."""
        return False

    @abstractmethod
    def operation(self, statement: Statement) -> tuple[str, Sequence[str]] | None:
        """Returns a statement's name and operands as `folding` takes them, if it can be folded."""

    @abstractmethod
    def access(self, statement: Statement) -> tuple[str, str | None] | None:
        """Returns a load's address and None, or a store's address and value. Otherwise None."""

    def initial(self, local: Statement) -> str | None:
        """Returns the value with which a local variable is declared, if there is one."""
        return None

    @abstractmethod
    def call(self, statement: Statement) -> Sequence[str] | None:
        """Returns the callee and then the arguments, if the statement is a call."""

    # Making statements

    @abstractmethod
    def compute(self, operation: str, left: str, right: str) -> Statement:
        """Makes an `add`, `xor` or `ult` of two words."""

    @abstractmethod
    def select(self, type_: str, condition: str, if_true: str, if_false: str) -> Statement | None:
        """Makes a select, if the format has one for this type."""

    @abstractmethod
    def phi(self, result: str, type_: str | None) -> Statement:
        """Makes a phi with no operands yet."""

    def parameter(self, function: Function, result: str, type_: str) -> Statement | None:
        """Makes a parameter for a function with no callers, if it may have one of this type."""
        return None

    @abstractmethod
    def unknown(
        self, type_: str, function: Function, known: Sequence[Statement]
    ) -> tuple[str | None, Sequence[Statement]]:
        """Returns a Boolean or integer that no compiler can fold, and the statements for it.

        They may use the `known` values, and go at the end of the entry or among the parameters.
        """

    def read_unknown(self) -> Statement | None:
        """Makes a statement that reads a new unknown word each time, if the format has one."""
        return None

    def scratch(self) -> Sequence[Statement]:
        """Returns the statements that the entry must have before `store` can be used."""
        return ()

    @abstractmethod
    def store(self, scratch: Sequence[Statement], word: str) -> Statement:
        """Makes a store of a word, which serves as a side effect."""

    def with_signature(self, function: Function) -> Function:
        """Brings a function's head up to date with its parameters and its return type."""
        return function

    @abstractmethod
    def with_arguments(self, call: Statement, kept: Sequence[bool], void: bool) -> Statement:
        """Returns a call with only the `kept` arguments, and if `void`, with no result."""

    def prepare_to_inline(
        self, caller: Function, callee: Function, call: Statement
    ) -> Function | None:
        """Makes the caller fit to hold the callee's body. Returns None if it cannot be inlined."""
        return caller

    def relocator(self, call: Statement) -> Callable[[Statement], Statement | None]:
        """Returns a function that adapts each of the callee's statements to the caller.

        That function returns None for a statement that must be left out.
        """
        return lambda statement: statement

    # Rules

    def accepts(self, user: Statement, index: int, value: str) -> bool:
        """Whether the statement would be valid and defined with this operand."""
        return True

    def alternatives(self, definition: Statement) -> Iterable[str]:
        """Lists the values that may take the place of one that is not `is_replaceable`."""
        return ()

    def without_operand(self, user: Statement, index: int) -> Statement | None:
        """Returns the statement without an operand that has no substitute, if that is valid."""
        return None

    def is_pinned(self, block: Block) -> bool:
        """Whether only special edges may lead to a block, as to a landing pad."""
        return False

    def resume_slot(self, block: Block) -> int | None:
        """Returns the slot by which a block resumes, if its switch is a coroutine's suspend."""
        return None

    def without_slots(self, exit_: Exit, slots: Sequence[str | None]) -> Exit | None:
        """Returns an exit with an action, without the slots that are None.

        Returns None if the action cannot stay.
        """
        return None

    def statements_of_action(self, exit_: Exit) -> tuple[Statement, ...]:
        """Returns what stays of an exit's action once the exit is plain: an invoke's call."""
        return ()

    def is_entry_point(self, function: Function) -> bool:
        """Whether a function is called from outside. It then stays void, and is deleted last."""
        return False

    def has_fixed_parameters(self, function: Function) -> bool:
        """Whether a function's parameters must stay, even if all its calls were changed too."""
        return False

    @abstractmethod
    def restore_rules(self, old: Function, function: Function) -> Function | None:
        """Restores the format's own rules after an edit. Returns None if that cannot be done."""

    def well_formed(self, function: Function) -> bool:
        """Whether a function obeys the format's rules on structured control flow.

        They bind an edit only if the function obeyed them before it.
        """
        return True

    def unwrappings(self, function: Function, labels: Container[str]) -> Iterator[Function]:
        """Yields ways to unwrap these headers by changing edges, for when no other is valid."""
        return iter(())

    # Globals

    def symbols(self, function: Function) -> Counter[str]:
        """Counts how often a function names each global. Its own values may be counted too."""
        return _named(function)

    def needs(self, statement: Statement) -> Iterable[str]:
        """Lists the ids that a global keeps alive. One that only describes another keeps none."""
        return filter(None, (statement.type, *statement.ids()))

    def named_by_globals(self) -> set[str]:
        """Returns the ids that globals refer to. Only the functions among them matter."""
        program = self.program
        return {name for s in (*program.globals, *program.trailer) for name in self.needs(s)}

    def is_essential(self, statement: Statement) -> bool:
        """Whether a global must stay although nothing uses it."""
        return False

    def is_incidental(self, statement: Statement) -> bool:
        """Whether a global may go along with its last use."""
        return True

    def is_global(self, value: str) -> bool:
        """Whether a value is made from a global's address, so that a parameter could replace it."""
        return False

    def without_functions(self, program: Program, gone: Sequence[Function]) -> Program | None:
        """Declares the deleted functions that are still named, if the format can.

        Otherwise their calls will go. Returns None if these functions may not be deleted.
        """
        return program

    def detail(self) -> int:
        """Measures all of the program that is not a block, an instruction or an edge."""
        program = self.program
        return _weight((*program.globals, *program.trailer)) + sum(map(_detail, program.functions))

    @abstractmethod
    def finish(self, program: Program) -> Program | None:
        """Ends an edit: adds the `added` globals, and drops what described something now gone.

        Returns None if the result is invalid.
        """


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

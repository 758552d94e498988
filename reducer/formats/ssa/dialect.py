"""What the shared edits must ask of a format."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import ClassVar

from ...edits import Aspect, Part
from .model import Function, Program, Statement


class Dialect(ABC):
    """Lives for one edit, and collects the globals that the edit comes to need."""

    phi: ClassVar[str]
    local: ClassVar[str]
    """The opcode that declares a local variable."""
    markers: ClassVar[frozenset[str]]
    """Opcodes that do no work, and that are not offered for removal one by one."""

    def __init__(self, program: Program, definitions: Mapping[str, Statement]) -> None:
        self.program = program
        self.definitions = definitions
        self.added: list[Statement] = []
        self.bound = program.bound

    def fresh(self) -> str:
        self.bound += 1
        return str(self.bound - 1)

    @abstractmethod
    def constant(self, value: str) -> int | None:
        """The number that an id stands for, if it is a Boolean or integer constant."""

    @abstractmethod
    def is_plain(self, definition: Statement) -> bool:
        """Whether any value of its type may take its place, as none may for a pointer."""

    @abstractmethod
    def is_void(self, type_: str | None) -> bool: ...

    @abstractmethod
    def boolean(self) -> str:
        """The Boolean type."""

    @abstractmethod
    def stand_in(self, type_: str) -> str | None:
        """A defined value of this type that is available everywhere."""

    @abstractmethod
    def unknown(self, type_: str, function: Function) -> str | None:
        """Like `stand_in`, but where possible a value that a compiler cannot fold."""

    @abstractmethod
    def scratch(self) -> Statement:
        """Declares a new local variable."""

    @abstractmethod
    def store(self, scratch: Statement) -> Statement:
        """A new statement that writes to that variable."""

    @abstractmethod
    def mend(self, old: Function, function: Function) -> Function | None:
        """Restores the format's own rules after a change of shape, if that can be done."""

    @abstractmethod
    def well_formed(self, function: Function) -> bool:
        """The rules on structure. They bind an edit only if the input obeyed them."""

    def unwrappings(self, function: Function, labels: Container[str]) -> Iterator[Function]:
        """Ways to unwrap these headers that change edges, for when the plain ways are invalid."""
        return iter(())

    @abstractmethod
    def parts(self, aspect: Aspect) -> Sequence[Part]:
        """For the aspects other than functions, globals and statements."""

    @abstractmethod
    def simplify(self, aspect: Aspect, parts: Container[Part]) -> Program: ...

    def needs(self, statement: Statement) -> list[str]:
        """The ids that a global keeps alive. One that only describes another keeps none."""
        return statement.ids()

    def is_essential(self, statement: Statement) -> bool:
        """Whether a global must stay although nothing uses it."""
        return False

    @abstractmethod
    def finish(self, program: Program) -> Program | None:
        """Adds what was collected, and drops what described something that is now gone."""

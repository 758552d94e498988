"""Blocks, functions and modules: immutable values, with no phis and no back-links."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from ...base.frozen import frozen
from .scalars import Type
from .terminators import Suspend, Terminator
from .values import Buffer, Event, EventKind, Instruction, Variable, operands

FULLY, NEVER = 0, 1
"""The values of `Block.unroll` that ask for full unrolling and for none. Any other is a factor."""


@frozen
class Block:
    label: str
    instructions: tuple[Instruction, ...]
    terminator: Terminator
    unroll: int | None = None
    """A hint for the loop that this block is the header of, if it is one."""


class Inlining(StrEnum):
    ALWAYS = "inline"
    NEVER = "noinline"


@dataclass(frozen=True, slots=True)
class Function:
    """A function, which sees only its own variables and calls only the functions declared before
    it.

    Its body is a module with no buffers, settings, functions or `id`, so whatever works on a
    kernel's graph works on it. The first `arity` variables are the parameters.
    """

    name: str
    body: "Module"
    arity: int = 0
    results: tuple[Type, ...] = ()
    inlining: Inlining | None = None

    @property
    def parameters(self) -> tuple[Variable, ...]:
        return self.body.variables[: self.arity]


@dataclass(frozen=True, slots=True)
class Module:
    """One kernel and its functions. The first block is the entry, and may have predecessors.

    Block order and unreachable blocks are data. Settings say how the module is to be run (its
    scheduler, say); they travel with it because a failure can depend on them.
    """

    blocks: tuple[Block, ...]
    variables: tuple[Variable, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    settings: tuple[tuple[str, str], ...] = ()
    functions: tuple[Function, ...] = ()

    @property
    def entry(self) -> str:
        return self.blocks[0].label

    @property
    def is_coroutine(self) -> bool:
        """Whether the kernel or a function may suspend."""
        return any(
            isinstance(block.terminator, Suspend)
            or any(type(e) is Event and e.kind is EventKind.SUSPEND for e in block.instructions)
            for body in self.bodies().values()
            for block in body.blocks
        )

    @property
    def size(self) -> int:
        """The number of blocks, in the kernel and in the functions."""
        return len(self.blocks) + sum(len(function.body.blocks) for function in self.functions)

    def types(self) -> set[Type]:
        """Returns the types of all the variables, operands of instructions, and results."""
        found = {type_ for function in self.functions for type_ in function.results}
        for body in self.bodies().values():
            found.update(variable.type for variable in body.variables)
            used = (each for b in body.blocks for step in b.instructions for each in operands(step))
            found.update(each.type for each in used if not isinstance(each, str))
        return found

    def by_label(self) -> dict[str, Block]:
        return {block.label: block for block in self.blocks}

    def bodies(self) -> dict[str, "Module"]:
        """Returns each function's body by its name, and last the kernel, whose name is empty."""
        return {**{function.name: function.body for function in self.functions}, "": self}

    def with_bodies(self, change: Callable[["Module"], "Module"]) -> "Module":
        """Returns the module with `change` applied to the kernel and to each function's body."""
        functions = tuple(replace(each, body=change(each.body)) for each in self.functions)
        return replace(change(self), functions=functions)

    def by_place(self) -> dict[str, Block]:
        """Returns the blocks of the kernel and of the functions, each by its `place`."""
        bodies = self.bodies().items()
        return {place(name, b.label): b for name, body in bodies for b in body.blocks}

    def storage(self) -> dict[str, Variable | Buffer]:
        """Returns the variables and the buffers by name. They share one name space."""
        declared: tuple[Variable | Buffer, ...] = (*self.variables, *self.buffers)
        return {item.name: item for item in declared}


def place(function: str, label: str) -> str:
    """Returns a block's name in paths and messages: `function:label`, or in the kernel
    its label."""
    return f"{function}:{label}" if function else label


class Names:
    """Hands out names that are not yet taken, in constant time each."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._next: dict[str, int] = {}

    def fresh(self, stem: str) -> str:
        """Takes and returns the first free name of `stem`, `stem.1`, `stem.2` and so on."""
        number = self._next.get(stem, 0)
        name = f"{stem}.{number}" if number else stem
        while name in self._taken:
            number += 1
            name = f"{stem}.{number}"
        self._next[stem] = number + 1
        self._taken.add(name)
        return name

"""The closed set of edits. Passes choose them; each format applies them and repairs the rest."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Reshape:
    """Changes a function's edges and deletes blocks.

    `successors` gives, for each block whose edges change, one entry for each of its present slots:
    a label, or None to drop the slot. A block that is left with one slot ends in a jump, and with
    none, in a return. A switch that loses its default promotes its first remaining case. Entries
    beyond the present slots are new cases, and turn a branch into a switch.

    No remaining edge leads to a block in `dropped`, but a declared merge or continue target may
    be among them: the format then keeps a stub, or drops the declaration. `forward` says which
    surviving block stands in for a dropped one, where one does. `entry` is the new entry, if the
    old one is dropped. With `keep_payload` the statements of dropped blocks move to a surviving
    dominator.
    """

    function: str
    successors: Mapping[str, tuple[str | None, ...]]
    dropped: frozenset[str] = frozenset()
    forward: Mapping[str, str] = field(default_factory=dict)
    entry: str | None = None
    keep_payload: bool = False


@dataclass(frozen=True, slots=True)
class Join:
    """Appends each block to its only predecessor, which jumps to it. Chains may be named whole."""

    function: str
    labels: frozenset[str]


@dataclass(frozen=True, slots=True)
class Unwrap:
    """Makes terminators plainer and keeps their edges.

    A header loses its declared merge, a suspend becomes a jump, a switch with two slots becomes a
    branch, and `unreachable` becomes a return. Blocks to which none of that applies are left alone.
    """

    function: str
    labels: frozenset[str]


class Strength(IntEnum):
    """How much an abstraction keeps besides block order, edges and constant predicates."""

    GRAPH = auto()  # nothing: all branches share one unknown value
    CONDITIONS = auto()  # an unknown value for each branch
    PAYLOAD = auto()  # that, and one effect in each block that had payload
    VALUES = auto()  # that, and one value carried through the graph
    SLICES = auto()  # the document's own conditions, as far as each block computes them itself


@dataclass(frozen=True, slots=True)
class Abstract:
    """Replaces the payload of every function by a stand-in."""

    strength: Strength


class Aspect(Enum):
    """The kinds of part that a document may have besides its graph, from coarse to fine."""

    FUNCTIONS = auto()  # a function goes, or at least its body; listed smallest first
    CALLS = auto()  # a function is inlined, which may make the document larger
    CONSTRUCTS = auto()  # a declared loop, selection or switch goes; those nested in it stay
    GLOBALS = auto()  # anything else at the top level: variables, declarations, types, buffers
    METADATA = auto()  # debug information, decorations, comments
    ATTRIBUTES = auto()  # flags, attributes, settings
    LOCALS = auto()  # a variable becomes the values that it holds
    CONSTANTS = auto()  # an operation on constants, or one that changes nothing, is folded
    SELECTS = auto()  # a branch that only chooses between values becomes a select
    EFFECTS = auto()  # a store, a call or an unused value goes, with all that only it needed
    STATEMENTS = auto()  # a statement goes, and its uses are given another value
    OPERANDS = auto()  # an operand or a statement is replaced by a simpler one
    INPUTS = auto()  # a value, or a variable's address, becomes a parameter
    RESULTS = auto()  # a function returns an earlier value, or none
    LITERALS = auto()  # a value that could be a parameter, or a condition, becomes a constant
    COMBINATIONS = auto()  # the format's own optimiser simplifies some statements
    ARGUMENTS = auto()  # an unused parameter, result or member of a struct goes
    TYPES = auto()
    NAMES = auto()


class Cut(Enum):
    """The ways to remove a piece of a text: of a bracket group, or of an expression."""

    ITEM = auto()  # a balanced run of lines: the group, with the lines on which it opens and closes
    FRAME = auto()  # the first and last lines of such a run
    GROUP = auto()  # the brackets and what they hold
    CONTENTS = auto()
    BRACKETS = auto()
    LAST_TERM = auto()  # an operator or a comma, and the word after it
    FIRST_TERM = auto()  # a word, and the operator, comma or colon after it


Part: TypeAlias = Hashable
"""A document's own name for something that it can simplify; best if it survives other edits."""


@dataclass(frozen=True, slots=True)
class Simplify:
    """Removes or simplifies some parts at once. Where two conflict, the earlier one wins."""

    aspect: Aspect
    parts: tuple[Part, ...]


Edit: TypeAlias = Reshape | Join | Unwrap | Abstract | Simplify

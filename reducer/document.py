"""The protocol of what the reducer shrinks. Passes use nothing else, so they serve every format."""

from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from typing import Any, NamedTuple, Protocol, Self, TypeVar, cast

from .edits import Aspect, Edit, Part
from .outline import Outline

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Size(NamedTuple):
    """A document's size, which compares field by field. Only smaller candidates are tested."""

    blocks: int
    instructions: int  # terminators included
    edges: int
    detail: int  # the format's own measure of all else: its length, say


class Document(Protocol):
    """An immutable file. It edits the original, and keeps what it does not understand."""

    @property
    def format(self) -> str:
        """The file extension, with no dot, that suits `render()`."""

    def render(self) -> bytes:
        """Returns the file's content. A document that was only read renders as it was read."""

    def size(self) -> Size:
        """Returns the measure that a reduction lowers."""

    def outline(self) -> Outline:
        """Returns the control-flow graph of each function that has a body."""

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        """Lists the parts that `Simplify` may name, with related ones next to each other."""

    def apply(self, edit: Edit) -> Self | None:
        """Returns the edited document, with its phis, uses and merges repaired.

        Returns None if the format has no such edit or the result would be invalid. That costs no
        test.
        """


def remembered(method: _Method) -> _Method:
    """Caches a method's results in its object, so that they are freed with the document.

    `functools.cache` would keep every candidate alive.
    """

    @wraps(method)
    def recall(self: object, *arguments: Hashable, **named: Hashable) -> Any:
        answers = vars(self).setdefault("_answers", {})
        key = (method.__name__, *arguments, *named.values())
        if key not in answers:
            answers[key] = method(self, *arguments, **named)
        return answers[key]

    return cast(_Method, recall)


def size_of(outline: Outline, detail: int) -> Size:
    """Counts the blocks, instructions and edges of an outline."""
    blocks = [block for function in outline for block in function.blocks]
    return Size(
        len(blocks),
        sum(block.statements + 1 for block in blocks),
        sum(len(block.successors) for block in blocks),
        detail,
    )

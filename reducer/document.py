"""What the reducer shrinks. Passes are written once, against this."""

from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from typing import Any, NamedTuple, Protocol, Self, TypeVar, cast

from .edits import Aspect, Edit, Part
from .outline import Outline

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Size(NamedTuple):
    """The one order in which documents get smaller. Only a smaller candidate is ever tested."""

    blocks: int
    instructions: int  # terminators included
    edges: int
    detail: int  # the format's own measure of all else: its length, say


class Document(Protocol):
    """An immutable file. It edits the original, and keeps what it does not understand."""

    @property
    def format(self) -> str:
        """The extension, with no dot, that suits `render()`."""

    def render(self) -> bytes:
        """The file. A document that was only read renders as it was read."""

    def size(self) -> Size: ...

    def outline(self) -> Outline: ...

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        """What `Simplify` may name, with related parts next to each other. May be empty."""

    def apply(self, edit: Edit) -> Self | None:
        """The edited document, with its phis, uses and merges repaired.

        None if the format has no such edit or the result would be invalid, which costs no test.
        """


def remembered(method: _Method) -> _Method:
    """Like `functools.cache`, but the answers live in the document, and go when it goes."""

    @wraps(method)
    def recall(self: object, *arguments: Hashable, **named: Hashable) -> Any:
        answers = vars(self).setdefault("_answers", {})
        if (key := (method.__name__, *arguments, *named.values())) not in answers:
            answers[key] = method(self, *arguments, **named)
        return answers[key]

    return cast(_Method, recall)


def size_of(outline: Outline, detail: int) -> Size:
    blocks = [block for function in outline for block in function.blocks]
    return Size(
        len(blocks),
        sum(block.statements + 1 for block in blocks),
        sum(len(block.successors) for block in blocks),
        detail,
    )

"""Recursion that is not bounded by Python's stack.

Write the recursive function as a generator that yields each call which it would make, and run the
outermost call with `evaluate`:

    def size(tree) -> Call[int]:
        total = 1
        for child in tree.children:
            total += yield size(child)
        return total

    evaluate(size(root))
"""

from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

Call: TypeAlias = Generator[Any, T, T]
"""A call in progress. It yields further calls, is sent their results, and returns its own."""


class TooManyCalls(Exception):
    """The recursion made more calls than its limit allows."""


def evaluate(call: Call[T], limit: int | None = None) -> T:
    """Runs a call to its end and returns its result. Raises `TooManyCalls` past `limit` calls."""
    stack = [call]
    result: Any = None
    calls = 1
    while stack:
        try:
            stack.append(stack[-1].send(result))
        except StopIteration as returned:
            stack.pop()
            result = returned.value
        else:
            result, calls = None, calls + 1
            if limit is not None and calls > limit:
                raise TooManyCalls
    outcome: T = result
    return outcome

"""Recursion that is not bounded by Python's stack: a generator yields the calls that it makes."""

from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

Call: TypeAlias = Generator[Any, T, T]
"""Yields further calls, is sent their results, and returns its own."""


class TooManyCalls(Exception):
    pass


def evaluate(call: Call[T], limit: int | None = None) -> T:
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

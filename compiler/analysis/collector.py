"""Keeps Python's cycle collector out of work that builds many objects and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Turns the cycle collector off for the length of a `with` block or a decorated call.

    On a large module, collections that find nothing would take almost half the time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

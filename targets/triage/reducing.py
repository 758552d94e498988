"""Opens a target as the judge of `cfgcut reduce`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ...base.guard import Guard
from ...reducer.document import Document
from ...reducer.running.judge import Judge
from ..target import TargetSpec

if TYPE_CHECKING:
    from ..workers.worker import Limits


@contextmanager
def open_target(
    spec: TargetSpec,
    limits: "Limits",
    retries: int,
    notify: Callable[[str], None],
    original: Document,
    guard: Guard,
) -> Iterator[tuple[Judge, Document]]:
    from ..table import files_of
    from .diagnosis import refuse_if_broken
    from .failure_test import failure_test

    guard.protect(*files_of(spec))
    with failure_test(spec, original, limits, retries) as judge:
        if not judge.hangs:
            refuse_if_broken(judge.worker, judge.verdict, notify)
        yield judge, judge.with_named_recipe(original)

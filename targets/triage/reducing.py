"""What `cfgcut reduce` needs of this package: a target as its judge, and other output formats."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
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


def converter(
    notify: Callable[[str], None], document: Document, file: Path, output: Path
) -> Callable[[Document], bytes] | None:
    """What converts the result, if the output's extension is another format's."""
    suffix, unchanged = output.suffix.lower(), (f".{document.format}", file.suffix.lower())
    if suffix in unchanged or document.format == "lines":
        return None
    from ..convert import convert, keeps_code
    from ..forms import FORMS

    if suffix not in FORMS:
        return None
    if not keeps_code(document, suffix):
        notify(f"{output} keeps only the shape; the tested file is in {output}.work")
    return partial(convert, suffix=suffix)

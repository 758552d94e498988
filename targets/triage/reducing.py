"""What `cfgcut reduce` needs of this package: a target as its judge, and other output formats."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...base.guard import Guard
from ...base.process import Run
from ...reducer.document import Document
from ...reducer.formats.table import parse_document
from ...reducer.running.crashes import is_crash, is_fault
from ...reducer.running.judge import Blind, Judge
from ...reducer.running.trivial import trivial_module
from ..target import TargetSpec
from ..verdict import Kind

if TYPE_CHECKING:
    from .failure_test import FailureTest


@contextmanager
def open_target(
    spec: TargetSpec,
    timeout: float | None,
    retries: int,
    notify: Callable[[str], None],
    original: Document,
    guard: Guard,
) -> Iterator[tuple[Judge, Document]]:
    from ..table import files_of
    from .diagnosis import warn_if_broken
    from .failure_test import failure_test

    guard.protect(*files_of(spec))
    with failure_test(spec, original, timeout, retries) as judge:
        if not judge.hangs:
            if spec.is_file:
                _refuse_if_blind(judge, original)
            warn_if_broken(judge.worker, notify)
        yield judge, judge.with_named_recipe(original)


def _refuse_if_blind(judge: "FailureTest", original: Document) -> None:
    """Raises if a target file's command refuses a trivial module as it does the input.

    A compiler that breaks down on the trivial module has a real bug, and so is only warned of.
    """
    trivial = parse_document(trivial_module("cfg"))
    failure = judge.verdict.failure
    if failure is None or failure.kind is not Kind.CRASH or original.size()[:2] <= (1, 1):
        return
    if is_fault(failure.symptom) or is_crash(Run(1, judge.verdict.detail.encode(errors="replace"))):
        return
    if judge(trivial, exact=True):
        raise Blind(
            f"{judge.worker.spec.name}: its command fails whatever the input, even on a module "
            f"that does nothing: {judge.verdict.signature}"
        )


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

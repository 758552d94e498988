"""Opens every target once, each in a worker, to see which of them can run here."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..base.errors import UserError
from .table import TARGETS, target_names
from .target import TargetSpec
from .workers.worker import Worker


@dataclass(frozen=True, slots=True)
class Availability:
    name: str
    summary: str
    options: tuple[str, ...]
    available: bool
    version: str | None = None
    remedy: str | None = None
    """What is missing, and what to install."""


def survey() -> Iterator[Availability]:
    rows = {row.name: (row.summary, row.options) for row in TARGETS}
    for name in target_names():
        summary, options = rows.get(name, ("from an installed package", ()))
        try:
            with Worker(TargetSpec(name)) as worker:
                version = worker.info.version
        except UserError as error:
            yield Availability(name, summary, options, False, remedy=str(error))
        else:
            yield Availability(name, summary, options, True, version)

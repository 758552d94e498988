"""Runs each fixture with each of several versions of a tool.

Only a verdict of the compiler's is a pass or a failure. A version that refuses the input, or lacks
a pass that the target needs, has said nothing about the bug.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise
from pathlib import Path

from ..base.errors import Trouble, UserError
from ..base.programs import locate
from ..corpus.store import read_fixture
from ..targets.table import TARGETS
from ..targets.verdict import Outcome
from ..targets.workers.cache import WorkerCache
from ..targets.workers.worker import DEFAULT_LIMITS
from .replay import Request, described, replay_fixture

_WITHOUT_A_TOOL = {row.name for row in TARGETS if "tool" not in row.options}


class Answer(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INVALID = "invalid"  # this version cannot read the fixture
    SKIPPED = "skipped"  # the fixture cannot be put to it


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What one version of the tool says of one fixture."""

    answer: Answer
    note: str = ""


@dataclass(frozen=True, slots=True)
class FixtureResults:
    """One fixture, with a result for each version."""

    folder: Path
    results: tuple[ToolResult, ...]

    def changes(self, tools: Sequence[str]) -> list[str]:
        """Describes each turn from passing to failing or back, over the versions that gave a
        verdict."""
        said = [
            (tool, result.answer)
            for tool, result in zip(tools, self.results, strict=True)
            if result.answer in (Answer.PASS, Answer.FAIL)
        ]
        return [
            f"{'broken' if now is Answer.FAIL else 'fixed'} between {before} and {tool}"
            for (before, then), (tool, now) in pairwise(said)
            if then is not now
        ]


def bisect(
    folders: Sequence[Path], tools: Sequence[str], request: Request
) -> Iterator[FixtureResults]:
    """Yields the results of each fixture in turn. `tools` are the versions, oldest first."""
    for tool in tools:
        if tool != "llvmlite" and locate(tool) is None:
            raise UserError(f"{tool}: no such program")
    fixtures = [read_fixture(folder) for folder in folders]
    with closing(WorkerCache(DEFAULT_LIMITS)) as workers:
        for folder, fixture in zip(folders, fixtures, strict=True):
            target = request.target or fixture.target
            if target is None or target in _WITHOUT_A_TOOL:
                result = ToolResult(Answer.SKIPPED, f"{target or 'its test'} takes no --tool")
                yield FixtureResults(folder, (result,) * len(tools))
            else:
                yield FixtureResults(
                    folder, tuple(_ask(folder, tool, request, workers) for tool in tools)
                )


def _ask(folder: Path, tool: str, request: Request, workers: WorkerCache) -> ToolResult:
    options = (*request.options, ("tool", tool))
    try:
        replayed = replay_fixture(folder, replace(request, options=options, probe=True), workers)
    except Trouble as trouble:  # such as IR in a spelling that this version does not know
        return ToolResult(Answer.INVALID, str(trouble))
    verdict = replayed.verdict
    if verdict is None:
        return ToolResult(Answer.SKIPPED, replayed.note)
    if verdict.outcome is Outcome.INVALID:
        return ToolResult(Answer.INVALID, verdict.detail)
    return (
        ToolResult(Answer.FAIL, described(verdict)) if verdict.failed else ToolResult(Answer.PASS)
    )

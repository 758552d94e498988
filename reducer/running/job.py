"""The steps of `cfgcut reduce`, in order: choose the module, isolate the pass, reduce, and report.

With `--isolate` the command is shortened first, since a shorter command is a quicker test. If more
than one pass is left, that is tried again on the reduced module, which may then be reduced again.
"""

import shlex
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...base.guard import Guard
from ...base.programs import without_timeout
from ..document import Document
from ..intake.start import Notify
from ..result import Reduction, Step
from . import isolating
from .choosing import Chooser, Chosen, Load
from .command import Command, shown
from .journal import Journal
from .judge import CommandJudge
from .output import Output
from .request import Outcome, Request
from .shrinking import Shrinker
from .tools import Invocation

Converter = Callable[[Document, Path, Path], Callable[[Document], bytes] | None]
"""Takes a document, the input's path and the output's, and returns what converts the result to the
output's format, or None if it needs no conversion."""


@dataclass
class _Reduced:
    reduction: Reduction[Document]
    journal: Journal
    tested: Document  # what the command fails on: the result, or the machine IR made from it
    path: Path  # where that is
    is_isolated: bool = False
    passes: list[str] = field(default_factory=list)  # those that the shortened command runs


class Job:
    """One run of `cfgcut reduce`. `on_progress` gets the latest step and the count of tests."""

    def __init__(
        self,
        request: Request,
        guard: Guard,
        notify: Notify,
        load: Load,
        converter: Converter,
        on_progress: Callable[[Step, int], None],
    ) -> None:
        self._request, self._guard, self._notify = request, guard, notify
        self._converter = converter
        self._chooser = Chooser(request, guard, notify, load)
        self._shrinker = Shrinker(request, guard, notify, on_progress)

    @property
    def best(self) -> Path | None:
        """Where the best document so far is, once the same command would resume."""
        return self._shrinker.best

    def run(self) -> Outcome:
        request = self._request
        self._guard.add_sources(request.file)
        if request.output:
            Output(request.output, request.file, self._guard, self._notify)  # refuses a bad one now
        with ExitStack() as stack:
            chosen = self._chooser.choose(stack)
            self._announce(chosen)
            request.refuse_text_fixture(chosen.document)
            judge = chosen.judge
            if (
                request.isolate
                and isinstance(judge, CommandJudge)
                and isolating.can_isolate(judge.command, self._notify)
            ):
                return self._outcome(chosen, self._isolate_and_reduce(chosen, judge))
            reduced = self._reduce(chosen, chosen.document)
            if request.test is not None and not request.keep_defined:
                self._warn_if_undefined(chosen.original, reduced.tested)
            return self._outcome(chosen, reduced)

    def _warn_if_undefined(self, original: Document, result: Document) -> None:
        """A script that looks for a wrong result also accepts a module that is undefined."""
        from ..meaning.defined import lost_definedness

        if cause := lost_definedness(original, result):
            self._notify(
                f"the input was defined, but in the result {cause}; if the test looks for a wrong "
                "result, reduce again with --keep-defined"
            )

    def _announce(self, chosen: Chosen) -> None:
        start = chosen.start
        if start.about:
            self._notify(f"module: {start.description}")
        if start.words:
            self._notify(f"command: {shown(start.words)}")
        if chosen.original.format == "lines" and not self._request.by_lines:
            self._notify(
                f"{start.path} is in no format that cfgcut knows, so it is reduced as text"
            )
        if chosen.judge.signature:
            self._notify(f"keeping: {chosen.judge.signature}")

    def _reduce(self, chosen: Chosen, document: Document) -> _Reduced:
        output = chosen.output
        convert = self._converter(document, chosen.start.path, output.path)
        reduction, journal = self._shrinker.shrink(chosen.judge, document, output, convert)
        return _Reduced(reduction, journal, reduction.best, output.path)

    def _isolate_and_reduce(self, chosen: Chosen, judge: CommandJudge) -> _Reduced:
        output, guard, notify = chosen.output, self._guard, self._notify
        mir_path = self._request.output or output.path.with_suffix(".mir")
        guard.claim(mir_path)
        document, passes = isolating.isolate(judge, chosen.document, notify, is_last=False)
        reduced = self._reduce(chosen, document)
        if len(passes) != 1:
            first = reduced.reduction
            document, passes = isolating.isolate(judge, first.best, notify, is_last=True)
            if document.format != first.best.format:
                # The sizes that are reported stay those of the IR.
                isolating.save_machine_ir(document, first.best, mir_path, output, notify)
                reduced.tested, reduced.path = document, mir_path
            elif document is not first.best:
                reduced = self._reduce(chosen, document)
                seconds = first.seconds + reduced.reduction.seconds
                reduced.reduction = replace(reduced.reduction, seconds=seconds)
        reduced.is_isolated, reduced.passes = True, passes
        return reduced

    def _outcome(self, chosen: Chosen, reduced: _Reduced) -> Outcome:
        request, start, judge = self._request, chosen.start, chosen.judge
        command = judge.command if isinstance(judge, CommandJudge) else None
        is_command_new = reduced.is_isolated or bool(start.words)
        facts = judge.facts(reduced.tested) if request.wants_facts else {}
        is_plain_failure = request.miscompile is None and not judge.hangs and not request.expect
        if command and is_command_new and is_plain_failure:
            facts |= _reproducer(command, reduced.tested)
        if len(reduced.passes) == 1:
            facts["guilty"] = reduced.passes[0]
        tests = max(reduced.reduction.tests, judge.runs)
        return Outcome(
            original=chosen.original,
            reduction=replace(reduced.reduction, before=chosen.original.size(), tests=tests),
            output=reduced.path,
            set_aside=chosen.output.set_aside,
            journal=reduced.journal,
            costs=self._shrinker.costs,
            taken=start.description,
            command=command.text if command else None,
            is_command_new=is_command_new,
            witness=judge.witness(reduced.tested),
            facts=facts,
        )


def _reproducer(command: Command, document: Document) -> dict[str, Any]:
    """Returns a fixture's fields for a command that runs the tool, and exits with 0 once fixed."""
    invocation = Invocation.of(command)
    if invocation is None or invocation.tool == "clang":
        return {}
    name = "input.mir" if invocation.value("x") == "mir" else f"input.{document.format}"
    words = without_timeout(shlex.join(invocation.for_any_folder().naming(name)))
    return {
        "reproducer_files": ((name, document.render()),),
        "reproducer_command": words,
        "target_version": invocation.version(),
    }

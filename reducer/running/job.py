"""All of `cfgcut reduce`: choose the module and its judge, isolate, reduce, and save."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...base.files import is_stream, read_bytes
from ...base.guard import Guard
from ...base.programs import without_timeout
from ..document import Document
from ..errors import DoesNotFail, FormatError, InvalidCandidate, ReducerError
from ..formats import lines
from ..intake.start import Start
from ..intake.table import starts
from ..result import Cost, Reduction, Step
from .command import Command, shown
from .external import ExternalTest
from .journal import Journal, digest
from .judge import Blind, CommandJudge, Judge, NotJudged
from .output import Output
from .request import Outcome, Request
from .session import Session
from .tools import Invocation


class _Chosen(NamedTuple):
    start: Start
    original: Document
    document: Document
    judge: Judge
    output: Output


class Job:
    def __init__(
        self,
        request: Request,
        guard: Guard,
        notify: Callable[[str], None],
        load: Callable[[Path, bytes, bool], Document],
        converter: Callable[[Document, Path, Path], Callable[[Document], bytes] | None],
        on_progress: Callable[[Step, int], None],
    ) -> None:
        """`load` reads a file, as text too if its last argument allows. `converter` is given the
        input's path and the output's. `on_progress` also gets the count of tests."""
        self._request, self._notify, self._load = request, notify, load
        self._converter, self._on_progress = converter, on_progress
        self._guard = guard
        self._costs: dict[str, Cost] = {}
        self.best: Path | None = None
        """Where the best so far is, once the same command would resume."""

    def run(self) -> Outcome:
        request = self._request
        self._guard.add_sources(request.file)
        if request.output:
            Output(request.output, request.file, self._guard, self._notify)  # refuses a bad one now
        with ExitStack() as stack:
            start, original, document, judge, output = self._choose(stack)
            self._announce(start, original, judge)
            self._refuse_text_fixture(document)
            path, passes = output.path, list[str]()
            isolates = (
                request.isolate
                and isinstance(judge, CommandJudge)
                and self._can_isolate(judge, start)
            )
            if isolates:
                self._guard.claim(self._machine_ir_path(output))
                document, passes = self._isolate(judge, document, is_last=False)
            result, journal = self._reduce(start, judge, document, output)
            tested = result.best
            if isolates and len(passes) != 1:
                tested, passes = self._isolate(judge, result.best, is_last=True)
                if tested.format != result.best.format:
                    path = self._save_machine_ir(tested, result.best, output)
                elif tested is not result.best:
                    seconds = result.seconds
                    result, journal = self._reduce(start, judge, tested, output)
                    tested, result = result.best, replace(result, seconds=seconds + result.seconds)
            command = judge.command if isinstance(judge, CommandJudge) else None
            is_new = bool(isolates or start.words)
            facts = judge.facts(tested) if request.wants_facts else {}
            if (
                command
                and is_new
                and request.miscompile is None
                and not (judge.hangs or request.expect)
            ):
                facts |= _reproducer(command, tested)
            return Outcome(
                original=original,
                reduction=replace(
                    result, before=original.size(), tests=max(result.tests, judge.runs)
                ),
                output=path,
                set_aside=output.set_aside,
                journal=journal,
                costs=self._costs,
                taken=start.about or str(start.path),
                command=command.text if command else None,
                is_command_new=is_new,
                witness=judge.witness(tested),
                facts=facts | ({"guilty": passes[0]} if len(passes) == 1 else {}),
            )

    def _announce(self, start: Start, original: Document, judge: Judge) -> None:
        if start.about:
            self._notify(f"module: {start.about}")
        if start.words:
            self._notify(f"command: {shown(start.words)}")
        if original.format == "lines" and not self._request.by_lines:
            self._notify(
                f"{start.path} is in no format that cfgcut knows, so it is reduced as text"
            )
        if judge.signature:
            self._notify(f"keeping: {judge.signature}")

    def _choose(self, stack: ExitStack) -> _Chosen:
        """Opens the first start that fails. Two that fail, from different groups, are an error."""
        request, chosen, refusals = self._request, list[_Chosen](), list[tuple[Start, Exception]]()
        found = starts(request.file, not request.judges, self._notify, self._guard)
        for start in [Start(request.file, read_bytes(request.file))] if request.by_lines else found:
            if any(each.start.group == start.group for each in chosen):
                continue
            try:
                chosen.append(stack.enter_context(self._opened(start)))
            except (DoesNotFail, FormatError, Blind) as error:
                refusals.append((start, error))
            if chosen and not start.group:
                break
        if len(chosen) > 1:
            listed = "".join(f"\n  {c.start.path}: {c.judge.signature or 'fails'}" for c in chosen)
            raise ReducerError(f"{request.file}: {len(chosen)} kernels fail; give one:{listed}")
        if chosen:
            return chosen[0]
        raise _why_none_fails(refusals)

    @contextmanager
    def _opened(self, start: Start) -> Iterator[_Chosen]:
        request = self._request
        original: Document
        if request.by_lines:
            original = lines.read(start.data, str(start.path))
        else:
            original = self._load(start.path, start.data, not request.target)
        output = self._output_for(start, original)
        self._refuse_text_fixture(original)
        if request.target:
            with request.target(original, self._guard) as (judge, document):
                yield _Chosen(start, original, document, judge, output)
            return
        text = str(request.judges[0]) if request.judges else start.words
        # A command from a file never runs in the user's folder, whatever it may write there.
        here = request.here and not start.words
        with closing(Command(text, start.path.name, here)) as command:
            test = self._judge(command)
            self._guard.protect(*test.files)
            if request.isolate and not start.words:
                self._can_isolate(test, start)
            document = test.start(original, request.retries, start.data)
            only_complains = isinstance(test, ExternalTest) and test.signature and not test.crashes
            if start.crashes and only_complains and not request.expect:
                raise DoesNotFail(f"`{command.text}` does not crash, but says: {test.signature}")
            yield _Chosen(start, original, document, test, output)

    def _judge(self, command: Command) -> CommandJudge:
        request = self._request
        if request.miscompile is None:
            learn = request.test is None
            return ExternalTest(command, learn, request.expect, request.timeout, self._notify)
        from .miscompile import Miscompile

        return Miscompile(command, request.entry, request.timeout, self._notify)

    def _output_for(self, start: Start, original: Document) -> Output:
        request = self._request
        path = request.output or Path(f"{start.path.stem}.reduced{start.path.suffix}")
        self._guard.protect(start.path)
        output = Output(path, start.path, self._guard, self._notify)
        if request.output is None:
            output.refuse_result_of_another(original)
        return output

    def _machine_ir_path(self, output: Output) -> Path:
        return self._request.output or output.path.with_suffix(".mir")

    def _refuse_text_fixture(self, document: Document) -> None:
        if self._request.wants_facts and document.format == "lines":
            raise ReducerError("a fixture holds a module, and this file is reduced by lines")

    def _can_isolate(self, judge: CommandJudge, start: Start) -> bool:
        """Whether the command is one that can be cut down. If not, and the user gave it, raises."""
        from ..isolation.table import invocation_of

        try:
            invocation_of(judge.command)
        except ReducerError:
            if not start.words:
                raise
            self._notify("neither opt nor llc shows this failure, so the command stays whole")
            return False
        return True

    def _isolate(
        self, judge: Judge, document: Document, is_last: bool
    ) -> tuple[Document, list[str]]:
        from ..isolation.table import isolate

        assert isinstance(judge, CommandJudge)
        document, passes = isolate(judge, document, is_last)
        if len(passes) == 1:
            self._notify(f"the guilty pass is {passes[0]}")
        elif is_last and passes:
            self._notify(
                f"no pass fails alone; {len(passes)} are left, and the last is {passes[-1]}"
            )
        elif is_last:
            self._notify("the failure is in no pass that can be named, so the command stays whole")
        return document, passes

    def _reduce(
        self, start: Start, judge: Judge, document: Document, saver: Output
    ) -> tuple[Reduction[Document], Journal]:
        request, guard = self._request, self._guard
        saver.begin(document, judge.identity(), self._converter(document, start.path, saver.path))
        identity = digest(document) + judge.identity()
        journal = Journal(saver.folder, identity, not request.fresh, guard.privacy, judge.secrets)
        self.best = saver.best
        if journal.known:
            self._notify(
                f"resuming, with {len(journal.known)} answers known (--fresh starts again)"
            )
        session = Session(judge, journal, saver.save, self._notify, request.retries, request.strict)
        session.costs = self._costs
        for smaller in () if "regions" in request.skip else judge.narrowed(document):
            session.runs += 1
            if judge(smaller, exact=True):
                document = smaller
                break
        try:
            result = session.reduce(
                document,
                request.jobs,
                request.skip,
                lambda step: self._on_progress(step, session.runs),
            )
        except InvalidCandidate as error:
            guard.write(kept := saver.folder / f"invalid.{document.format}", error.data)
            raise ReducerError(f"{error}; it is kept in {kept}") from None
        judge.runs = result.tests
        if all(journal.known.values()):
            try:
                judge.refuse_if_blind(result.best)
            except Blind:
                saver.withdraw()
                raise
        for larger in judge.enlarged(result.best):
            judge.runs += 1
            if result.minimal and judge(larger):
                result = self._better_of(result, judge, larger, journal)
                saver.save(result.best)
        result = replace(result, best=saver.finish(result.best, session.holds))
        return result, journal

    def _better_of(
        self, first: Reduction[Document], judge: Judge, larger: Document, journal: Journal
    ) -> Reduction[Document]:
        """Reduces a larger form of the result again, and gives the smaller of the two outcomes."""
        session = Session(judge, strict=self._request.strict)
        session.costs, judge.on_other = self._costs, journal.add_other
        second = session.reduce(larger, self._request.jobs, self._request.skip)
        judge.runs, seconds = second.tests, first.seconds + second.seconds
        if second.after < first.after:
            journal.add_step(Step(second.tests, seconds, "observe", second.after))
        best = min(first, second, key=lambda each: each.after)
        return replace(best, tests=second.tests, seconds=seconds)

    def _save_machine_ir(self, mir: Document, ir: Document, output: Output) -> Path:
        """Writes the MIR that a machine pass fails on, keeps the IR too, and gives the MIR's path.

        The sizes that are reported stay those of the IR.
        """
        path, kept = self._machine_ir_path(output), output.path
        if path == output.path:
            self._guard.write(kept := output.folder / f"best.{ir.format}", ir.render())
            self._guard.write(path, mir.render())
        else:
            output.replace(path, mir.render())
        where = "the last part of the output" if is_stream(path) else path
        self._notify(f"that pass reads machine IR, so {where} is MIR, made from {kept}")
        return path


def _why_none_fails(refusals: list[tuple[Start, Exception]]) -> Exception:
    """It is a plain `DoesNotFail` only if no start is left in doubt."""
    in_doubt = [each for each in refusals if isinstance(each[1], NotJudged)]
    passing = [each for each in refusals if isinstance(each[1], DoesNotFail)]
    start, error = (in_doubt or passing or refusals)[0]
    if not start.about or not isinstance(error, DoesNotFail):
        return error
    message = f"Tried {start.about.partition(', the last')[0]}: {error}"
    if len(refusals) > 1:
        message = f"none of the {len(refusals)} starts fails. {message}"
    if start.doubt or isinstance(error, NotJudged):
        return NotJudged(f"{message}\n{start.doubt}".rstrip())
    return DoesNotFail(message)


def _reproducer(command: Command, document: Document) -> dict[str, Any]:
    """A fixture's reproducer that runs the tool itself, and exits with 0 once that is fixed."""
    if (invocation := Invocation.of(command)) is None or invocation.tool == "clang":
        return {}
    name = "input.mir" if invocation.value("x") == "mir" else f"input.{document.format}"
    words = without_timeout(shlex.join(invocation.for_any_folder().naming(name)))
    return {
        "reproducer_files": ((name, document.render()),),
        "reproducer_command": words,
        "target_version": invocation.version(),
    }

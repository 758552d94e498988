"""Chooses the module to reduce, and opens the judge on it.

The user's file may offer several starts, such as the dumps in a log. Each is tried in turn, until
one is seen to fail.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ...base.files import read_bytes
from ...base.guard import Guard
from ..document import Document
from ..errors import DoesNotFail, FormatError, ReducerError
from ..formats import lines
from ..intake.start import Notify, Start
from ..intake.table import starts
from .command import Command
from .external import ExternalTest
from .isolating import require_isolatable
from .judge import Blind, CommandJudge, Judge, NotJudged
from .output import Output
from .request import Request

Load = Callable[[Path, bytes, bool], Document]
"""Reads a file from its path and content. The flag allows it to be read as plain text."""


class Chosen(NamedTuple):
    """A start that fails, with its judge open."""

    start: Start
    original: Document  # as it was read
    document: Document  # as the judge wants it reduced
    judge: Judge
    output: Output


class Chooser:
    def __init__(self, request: Request, guard: Guard, notify: Notify, load: Load) -> None:
        self._request, self._guard, self._notify, self._load = request, guard, notify, load

    def choose(self, stack: ExitStack) -> Chosen:
        """Returns the first start that fails, whose judge stays open until `stack` closes.

        Raises if none fails, or if starts of two different groups do.
        """
        chosen: list[Chosen] = []
        errors: list[tuple[Start, Exception]] = []
        for start in self._starts():
            if any(each.start.group == start.group for each in chosen):
                continue
            try:
                chosen.append(stack.enter_context(self._opened(start)))
            except (DoesNotFail, FormatError, Blind) as error:
                errors.append((start, error))
            if chosen and not start.group:
                break
        if len(chosen) > 1:
            listed = "".join(f"\n  {c.start.path}: {c.judge.signature or 'fails'}" for c in chosen)
            file = self._request.file
            raise ReducerError(f"{file}: {len(chosen)} kernels fail; give one:{listed}")
        if not chosen:
            raise _why_none_fails(errors)
        return chosen[0]

    def _starts(self) -> Iterable[Start]:
        request = self._request
        if request.by_lines:
            return [Start(request.file, read_bytes(request.file))]
        return starts(request.file, not request.judges, self._notify, self._guard)

    @contextmanager
    def _opened(self, start: Start) -> Iterator[Chosen]:
        """Reads a start and opens its judge. Raises `DoesNotFail` if it shows no failure."""
        request = self._request
        original: Document
        if request.by_lines:
            original = lines.read(start.data, str(start.path))
        else:
            original = self._load(start.path, start.data, not request.target)
        output = self._output_for(start, original)
        request.refuse_text_fixture(original)
        if request.target:
            with request.target(original, self._guard) as (judge, document):
                yield Chosen(start, original, document, judge, output)
            return
        if request.scratch is not None:
            from .scratch import StaleScratch

            name, entry = request.scratch, request.entry
            stale = StaleScratch(original, name, entry, request.inputs, self._notify)
            yield Chosen(start, original, original, stale, output)
            return
        text = str(request.judges[0]) if request.judges else start.words
        # A command from a file never runs in the user's folder, whatever it may write there.
        here = request.here and not start.words
        with closing(Command(text, start.path.name, here)) as command:
            test = self._judge(command)
            self._guard.protect(*test.files)
            if request.isolate and not start.words:
                require_isolatable(command)
            document = test.start(original, request.retries, start.data)
            only_complains = isinstance(test, ExternalTest) and test.signature and not test.crashes
            if start.crashes and only_complains and not request.expect:
                raise DoesNotFail(f"`{command.text}` does not crash, but says: {test.signature}")
            yield Chosen(start, original, document, test, output)

    def _judge(self, command: Command) -> CommandJudge:
        request = self._request
        if request.miscompile is None:
            learn = request.test is None
            return ExternalTest(command, learn, request.expect, request.timeout, self._notify)
        from .miscompile import Miscompile

        return Miscompile(
            command,
            request.entry,
            request.timeout,
            self._notify,
            request.inputs,
            request.output_kinds,
        )

    def _output_for(self, start: Start, original: Document) -> Output:
        request = self._request
        path = request.output or Path(f"{start.path.stem}.reduced{start.path.suffix}")
        self._guard.protect(start.path)
        output = Output(path, start.path, self._guard, self._notify)
        if request.output is None:
            output.refuse_result_of_another(original)
        return output


def _why_none_fails(errors: list[tuple[Start, Exception]]) -> Exception:
    """Returns the error to report. It is a plain `DoesNotFail` only if no start is in doubt."""
    in_doubt = [each for each in errors if isinstance(each[1], NotJudged)]
    passing = [each for each in errors if isinstance(each[1], DoesNotFail)]
    start, error = (in_doubt or passing or errors)[0]
    if not start.about or not isinstance(error, DoesNotFail):
        return error
    message = f"Tried {start.about}: {error}"
    if len(errors) > 1:
        message = f"none of the {len(errors)} starts fails. {message}"
    if start.doubt or isinstance(error, NotJudged):
        return NotJudged(f"{message}\n{start.doubt}".rstrip())
    return DoesNotFail(message)

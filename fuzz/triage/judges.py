"""What `reduce` needs around the reducer: a command or a target as the judge, and the output.

Targets, fixtures and converters are imported where they are used: a reduction under a user's
command needs none of them, and should not wait for them.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...reducer.document import Document
from ...reducer.errors import ReducerError
from ...reducer.files import refuse_overwrite, write_atomically
from ...reducer.formats.table import SUFFIXES
from ...reducer.running.command import Command
from ...reducer.running.external import ExternalTest
from ..targets.base import TargetSpec


@dataclass(frozen=True, slots=True)
class Judge:
    """A test that the input has been seen to fail."""

    test: Callable[[Document], bool]
    signature: str | None
    identity: str  # answers are reused only while this stays the same
    first_runs: int
    report_others: Callable[[Callable[[Document, str], None]], None]
    keep: Callable[[Path, Document, str], Path]  # a fixture, from a corpus, a result and an origin


class CommandOptions(NamedTuple):
    learn: bool
    expect: str | None
    here: bool
    timeout: float | None
    retries: int


@contextmanager
def by_command(text: str, options: CommandOptions, path: Path, input_: Document) -> Iterator[Judge]:
    with closing(Command(text, path.name, options.here)) as command:
        test = ExternalTest(command, options.learn, options.expect, options.timeout)
        runs = test.start(input_, options.retries)

        def keep(corpus: Path, reduced: Document, origin: str) -> Path:
            from ...corpus.fixture import Fixture, Size
            from ...corpus.store import add_fixture
            from .subjects import source_of

            if reduced.format == "lines":
                raise ReducerError("a fixture holds a module, and this file is in no known format")
            fixture = Fixture(
                module=source_of(reduced),
                signature=test.signature,
                origin=origin,
                before=Size(*input_.size()[:2]),
                after=Size(*reduced.size()[:2]),
                test=test.as_shell(),
                test_input=path.name,
                original=source_of(input_),
            )
            return add_fixture(corpus, fixture)

        yield Judge(test, test.signature, test.identity(), runs, test.report_others, keep)


@contextmanager
def by_target(spec: TargetSpec, input_: Document, timeout: float | None) -> Iterator[Judge]:
    from .failure_test import failure_test
    from .fixtures import keep_fixture

    with failure_test(spec, input_, timeout) as test:
        signature = f"{test.verdict.kind}: {test.verdict.signature}"

        def keep(corpus: Path, reduced: Document, origin: str) -> Path:
            return keep_fixture(corpus, test, input_, reduced, origin)

        identity = f"{spec} {test.worker.info.version} {signature}"
        yield Judge(test, signature, identity, 1, test.report_others, keep)


class Output:
    """Where the result goes. Under another format's extension it is converted at the end."""

    def __init__(
        self, path: Path, source: Path, input_: Document, notify: Callable[[str], None]
    ) -> None:
        refuse_overwrite(path, source)
        if path.is_dir() or not path.absolute().parent.is_dir():
            cause = "this is a folder" if path.is_dir() else "its folder does not exist"
            raise ReducerError(f"{path}: cannot write the result, as {cause}")
        self._path, self._notify = path, notify
        beside = Path(source.name) if path.exists() and not path.is_file() else path
        self.folder = beside.with_name(f"{beside.name}.work")
        unchanged = (f".{input_.format}", source.suffix)
        self._converts = path.suffix in SUFFIXES and path.suffix not in unchanged
        self._converts &= input_.format != "lines"
        direct = beside is path and not self._converts
        self.best = path if direct else self.folder / f"best.{input_.format}"
        refuse_overwrite(self.best, source)

    def save(self, document: Document) -> None:
        write_atomically(self.best, document.render())

    def finish(self, document: Document) -> None:
        if self.best is self._path:
            return
        data, suffix = document.render(), self._path.suffix
        if self._converts:
            from ..convert import convert, keeps_code

            data = convert(document, suffix)
            if not keeps_code(document, suffix):
                self._notify(f"{self._path} keeps only the shape; the tested file is {self.best}")
        write_atomically(self._path, data)

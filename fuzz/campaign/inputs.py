"""What a campaign takes from the user's own files: known failures, and graphs to start from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ...base.errors import UserError
from ...corpus.fixture import Fixture, Status
from ...corpus.store import find_fixtures, module_path, read_fixture
from ...targets.target import TargetSpec
from ...targets.triage.reruns import confirmed
from ...targets.triage.subjects import subject_of
from ...targets.workers.worker import Worker
from ..generator import Topology, topology_of
from ..replay import is_recorded


@dataclass(frozen=True, slots=True)
class Recheck:
    """The job that says which signatures a fixture makes known: none, unless it still fails."""

    spec: TargetSpec
    folder: Path
    fixture: Fixture

    def run(self, worker: Worker) -> set[str]:
        from ...reducer.formats.table import parse_document

        fixture = self.fixture
        subject = subject_of(parse_document(fixture.module.data, str(self.folder)))
        verdict = worker.check(subject)
        again = confirmed(worker, subject, verdict) if verdict.failed else None
        if again is None or not is_recorded(again, fixture):
            return set()
        return {again.signature or "", fixture.signature or ""}


def known_failures(corpora: Iterable[Path], specs: Iterable[TargetSpec]) -> Iterator[Recheck]:
    """A fixed fixture is not known: its return is a regression.

    One that was found under the campaign's own fault is known, since the fault is still in. A
    TOML target is matched by its base name, because checkouts move.
    """
    judges = {(Path(spec.name).name, spec.fault): spec for spec in specs}
    for folder in (folder for corpus in corpora for folder in find_fixtures(corpus)):
        fixture = read_fixture(folder)
        spec = judges.get((Path(fixture.target or "").name, fixture.fault))
        still_fails = fixture.fails_under_fault if fixture.fault else fixture.status is Status.OPEN
        if spec and still_fails and fixture.kind:
            yield Recheck(spec, folder.absolute(), fixture)


def seed_graphs(paths: Iterable[str]) -> list[Topology]:
    files = [file for path in paths for file in _seed_files(Path(path))]
    if not files:
        return []
    from ...targets.convert import load_module

    return [topology_of(load_module(file)) for file in files]


def _seed_files(path: Path) -> list[Path]:
    from ...reducer.formats.table import SUFFIXES

    if not path.is_dir():
        return [path]
    files = [module_path(folder, read_fixture(folder)) for folder in find_fixtures(path)]
    files = files or sorted(file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES)
    if not files:
        raise UserError(f"{path}: holds no fixture, and no {' '.join(SUFFIXES)} file")
    return files

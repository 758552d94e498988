"""What a campaign takes from the user's own files: known failures, and graphs to start from."""

from collections.abc import Iterable
from pathlib import Path

from ...compiler.errors import UserError
from ...corpus.fixture import Status
from ...corpus.store import find_fixtures, module_path, read_fixture
from ..generator import Topology, topology_of
from ..targets.base import TargetSpec

_SEED_SUFFIXES = (".cfg", ".ll", ".bc", ".spv", ".spvasm", ".xir", ".dot")


def known_failures(
    corpora: Iterable[Path], specs: Iterable[TargetSpec]
) -> dict[tuple[str, str, str], Path]:
    """By target, kind and signature. A fixed fixture is not known: its return is a regression.

    One that was found under the campaign's own fault is known, since the fault is still in. A
    TOML target is matched by its base name, because checkouts move.
    """
    known: dict[tuple[str, str, str], Path] = {}
    judges = {(Path(spec.name).name, spec.fault): spec.name for spec in specs}
    for folder in (folder for corpus in corpora for folder in find_fixtures(corpus)):
        fixture = read_fixture(folder)
        target = judges.get((Path(fixture.target or "").name, fixture.fault))
        still_fails = fixture.fails_under_fault if fixture.fault else fixture.status is Status.OPEN
        if target and still_fails and fixture.kind:
            known.setdefault((target, fixture.kind, fixture.signature or ""), folder.absolute())
    return known


def seed_graphs(paths: Iterable[str]) -> list[Topology]:
    files = [file for path in paths for file in _seed_files(Path(path))]
    if not files:
        return []
    from ..convert import load_module

    return [topology_of(load_module(file)) for file in files]


def _seed_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [module_path(folder, read_fixture(folder)) for folder in find_fixtures(path)]
    files = files or sorted(file for file in path.rglob("*") if file.suffix in _SEED_SUFFIXES)
    if not files:
        raise UserError(f"{path}: holds no fixture, and no {' '.join(_SEED_SUFFIXES)} file")
    return files

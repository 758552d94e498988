"""The graphs that guidance starts from: those of the modules that `--seeds` names."""

from collections.abc import Iterable
from pathlib import Path

from ...base.errors import UserError
from ...corpus.store import find_fixtures, module_path, read_fixture
from ...targets.triage.subjects import is_batch_file
from ..generator import Topology, topology_of


def seed_graphs(paths: Iterable[str]) -> list[Topology]:
    files = [file for path in paths for file in _seed_files(Path(path))]
    if not files:
        return []
    from ..convert import load_module

    return [topology_of(load_module(file)) for file in files]


def _seed_files(path: Path) -> list[Path]:
    """Returns the files that a path stands for: itself, a folder's fixtures, or else
    its modules."""
    from ...reducer.formats.table import SUFFIXES

    if not path.is_dir():
        return [path]
    files = [module_path(folder, read_fixture(folder)) for folder in find_fixtures(path)]
    files = [file for file in files if not is_batch_file(file)]
    files = files or sorted(file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES)
    if not files:
        raise UserError(f"{path}: holds no fixture, and no {' '.join(SUFFIXES)} file")
    return files

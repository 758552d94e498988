"""Fixtures on disk: one folder each, inside a folder that is a corpus.

A fixture is built under a hidden name and then renamed, so a reader sees all of it or none.
Reading follows no link and opens only plain files, because the folder may be a stranger's.
"""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from ..base.privacy import PUBLIC, Privacy
from ..base.text import printable
from .bug_report import bug_report
from .fixture import Fixture
from .picture import draw
from .record import (
    OUTPUT,
    RECORD,
    REPRODUCER,
    InvalidFixture,
    file_name,
    parse_record,
    render_record,
)
from .redacting import redacted

BUILT_IN = Path(__file__).parent / "fixtures"
PICTURE = "graph.svg"
REPORT = "report.md"
_LARGEST_FILE = 1 << 30


def find_fixtures(root: Path) -> list[Path]:
    """The fixture folders at or under `root`, in order of name."""
    if not root.is_dir():
        raise InvalidFixture(f"{root}: not a folder")
    found = []
    for folder, children, files in os.walk(root):
        if RECORD in files:
            found.append(Path(folder))
        children[:] = [] if RECORD in files else [c for c in children if not c.startswith(".")]
    return sorted(found)


def locate_fixture(given: Path) -> Path:
    """From its folder, a file in it, a corpus that holds it alone, or a built-in one's name."""
    if given.is_file() and given.with_name(RECORD).exists():
        return given.parent
    if not given.exists() and (BUILT_IN / given / RECORD).exists():
        return BUILT_IN / given
    found = find_fixtures(given)
    if not found:
        raise InvalidFixture(f"{given}: no fixture is here (a fixture's folder holds {RECORD})")
    if len(found) > 1:
        raise InvalidFixture(f"{given}: holds {len(found)} fixtures; name one, such as {found[0]}")
    return found[0]


def read_fixture(folder: Path) -> Fixture:
    def read(name: str) -> bytes:
        path = folder / name
        if path.is_symlink() or (path.parent != folder and path.parent.is_symlink()):
            raise InvalidFixture(f"{path}: a fixture may not hold links")
        if not path.is_file():
            raise InvalidFixture(f"{path}: missing, or not a plain file")
        if path.stat().st_size > _LARGEST_FILE:
            raise InvalidFixture(f"{path}: larger than the limit of 1 GiB")
        return path.read_bytes()

    return parse_record(read(RECORD), str(folder / RECORD), read)


def module_path(folder: Path, fixture: Fixture) -> Path:
    return folder / file_name("module", fixture.module)


def add_fixture(
    corpus: Path, fixture: Fixture, name: str | None = None, privacy: Privacy = PUBLIC
) -> Path:
    """Writes a new folder in `corpus` and returns it, or returns the one with the same identity.

    The values of environment variables are left out of it.
    """
    fixture, _ = redacted(fixture)
    corpus.mkdir(parents=True, exist_ok=True)
    if twin := _twin(corpus, fixture):
        return twin
    folder = corpus / (name or fixture.default_name)
    files = _files(fixture)
    # What could not be read back must not be written: this also checks the reproducer's names.
    parse_record(files[RECORD], str(folder / RECORD), files.__getitem__)
    partial = corpus / f".partial-{secrets.token_hex(8)}"
    try:
        for relative, data in files.items():
            path = partial / relative
            privacy.make_folder(path.parent)
            path.touch(0o666 & privacy.allowed())
            privacy.restrict(path)
            path.write_bytes(data)
        try:
            partial.rename(folder)
        except OSError:
            if twin := _twin(corpus, fixture):  # another process was first
                return twin
            if os.path.lexists(folder):
                raise InvalidFixture(f"{folder}: holds something else; move it away") from None
            raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return folder


def _twin(corpus: Path, fixture: Fixture) -> Path | None:
    identity = fixture.identity
    for folder in find_fixtures(corpus):
        with suppress(InvalidFixture, OSError):
            same_size = module_path(folder, fixture).lstat().st_size == len(fixture.module.data)
            if same_size and read_fixture(folder).identity == identity:
                return folder
    return None


def _files(fixture: Fixture) -> dict[str, bytes]:
    files = {
        RECORD: render_record(fixture).encode(errors="replace"),
        file_name("module", fixture.module): fixture.module.data,
    }
    if picture := draw(fixture.module, fixture.place):
        files[PICTURE] = picture.encode()
    if fixture.original:
        files[file_name("original", fixture.original)] = fixture.original.data
    if fixture.output:
        files[OUTPUT] = printable(fixture.output).encode()
    if fixture.reproducer_command:
        files[REPORT] = printable(bug_report(fixture)).encode()
    files.update((f"{REPRODUCER}/{name}", data) for name, data in fixture.reproducer_files)
    return files

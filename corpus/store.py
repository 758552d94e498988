"""Fixtures on disk: one folder each, inside a folder that is a corpus.

A fixture is built under a hidden name and then renamed, so a reader sees all of it or none.
Reading follows no link and opens only plain files, because the folder may be a stranger's.
"""

import os
import secrets
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from ..base.files import resolved
from ..base.privacy import PUBLIC, Privacy
from ..base.text import printable
from .bug_report import bug_report
from .fixture import Fixture
from .paths import for_folder, located
from .picture import draw
from .record import (
    ARTIFACTS,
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
"""Files are read whole, so a limit keeps a stranger's fixture from filling the memory."""


def find_fixtures(root: Path) -> list[Path]:
    """Returns the fixture folders at or under `root`, in order of name.

    A folder that seems meant as a fixture is listed even if it cannot be read as one, so that a
    test is never dropped in silence: a link to fixtures, or a module whose record is misnamed.
    """
    if not root.is_dir():
        raise InvalidFixture(f"{root}: not a folder")
    found = []
    for name, children, files in os.walk(root, onerror=_raise):
        folder = Path(name)
        if _seems_a_fixture(files):
            found.append(_followed(folder))
            children.clear()
            continue
        children[:] = [child for child in children if not child.startswith(".")]
        entries = (folder / entry for entry in (*children, *files) if not entry.startswith("."))
        found += [entry for entry in entries if _links_to_fixtures(entry)]
    return sorted(found)


def _followed(named: Path) -> Path:
    """Follows a link that the user has named. One that is found inside a corpus is not followed."""
    return named.resolve() if named.is_symlink() else named


def _raise(error: OSError) -> None:
    raise error


def _seems_a_fixture(files: Collection[str]) -> bool:
    """Whether a folder with these files was meant as a fixture, even if its record is misnamed."""
    names = {name.lower() for name in files}
    stems = {name.partition(".")[0] for name in names}
    if any(name.startswith(RECORD) for name in names):
        return True
    return "module" in stems and ("fixture" in stems or "original" in stems or PICTURE in names)


def _links_to_fixtures(path: Path) -> bool:
    """Whether a path is a link to a folder with fixtures, or a broken link that may have been."""
    if not path.is_symlink():
        return False
    return not path.exists() or any(_seems_a_fixture(files) for _, _, files in os.walk(path))


def locate_fixture(given: Path) -> Path:
    """Returns the folder of the one fixture that the user means.

    They may give its folder, a file in it, a corpus that holds it alone, or a built-in one's name.
    """
    if given.is_file() and given.with_name(RECORD).exists():
        return _followed(given.parent)
    if not given.exists() and (BUILT_IN / given / RECORD).exists():
        return BUILT_IN / given
    found = find_fixtures(given)
    if not found:
        raise InvalidFixture(f"{given}: no fixture is here (a fixture's folder holds {RECORD})")
    if len(found) > 1:
        raise InvalidFixture(f"{given}: holds {len(found)} fixtures; name one, such as {found[0]}")
    return found[0]


def read_fixture(folder: Path) -> Fixture:
    """Reads the fixture in a folder, of any version. Raises `InvalidFixture` if it is not sound."""

    def read(name: str) -> bytes:
        path = folder / name
        if path.is_symlink() or (path.parent != folder and path.parent.is_symlink()):
            raise InvalidFixture(f"{path}: a fixture may not hold links")
        if not path.is_file():
            raise InvalidFixture(f"{path}: missing, or not a plain file")
        if path.stat().st_size > _LARGEST_FILE:
            raise InvalidFixture(f"{path}: larger than the limit of 1 GiB")
        return path.read_bytes()

    if folder.is_symlink():
        raise InvalidFixture(f"{folder}: a link in a corpus is not followed; copy what it leads to")
    if folder.is_dir() and not os.path.lexists(folder / RECORD):
        raise InvalidFixture(
            f"{folder}: this seems to be a fixture, but has no file named {RECORD}"
        )
    return located(parse_record(read(RECORD), str(folder / RECORD), read), folder)


def module_path(folder: Path, fixture: Fixture) -> Path:
    return folder / file_name("module", fixture.module)


def add_fixture(
    corpus: Path, fixture: Fixture, name: str | None = None, privacy: Privacy = PUBLIC
) -> Path:
    """Writes a fixture as a new folder in `corpus`, and returns that folder.

    If the corpus has a fixture with the same identity, this writes nothing and returns that one's.
    The values of environment variables are left out, and paths in the checkout become relative.
    """
    # Every folder of the corpus has the same way to the checkout, whatever its name.
    fixture = for_folder(redacted(fixture)[0], corpus / (name or "fixture"))
    corpus.mkdir(parents=True, exist_ok=True)
    if duplicate := _find_duplicate(corpus, fixture):
        return duplicate
    folder = corpus / (name or fixture.default_name)
    files = _contents(fixture)
    # What could not be read back must not be written: this also checks the reproducer's names.
    parse_record(files[RECORD], str(folder / RECORD), files.__getitem__)
    partial = corpus / f".partial-{secrets.token_hex(8)}"
    try:
        _write_files(partial, files, privacy)
        try:
            partial.rename(folder)
        except OSError:
            if duplicate := _find_duplicate(corpus, fixture):  # another process was first
                return duplicate
            if os.path.lexists(folder):
                raise InvalidFixture(f"{folder}: holds something else; move it away") from None
            raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return folder


def _write_files(folder: Path, files: Mapping[str, bytes], privacy: Privacy) -> None:
    """Writes new files, each of which has its permissions before it has any contents."""
    for relative, data in files.items():
        path = folder / relative
        privacy.make_folder(path.parent)
        path.touch(0o666 & privacy.allowed())
        privacy.restrict(path)
        path.write_bytes(data)


def _find_duplicate(corpus: Path, fixture: Fixture) -> Path | None:
    """Returns the folder of a fixture in the corpus that has the same identity, if there is one."""
    identity = fixture.identity
    for folder in find_fixtures(corpus):
        with suppress(InvalidFixture, OSError):
            same_size = module_path(folder, fixture).lstat().st_size == len(fixture.module.data)
            if not same_size:
                continue
            stored = for_folder(read_fixture(folder), folder)
            if stored.identity == identity and _root_of(stored) == _root_of(fixture):
                return folder
    return None


def _root_of(fixture: Fixture) -> Path | None:
    return resolved(fixture.checkout.root) if fixture.checkout else None


def _contents(fixture: Fixture) -> dict[str, bytes]:
    """Returns the files of a fixture's folder, by their paths within it."""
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
    files[REPORT] = printable(bug_report(fixture)).encode()
    files.update((f"{ARTIFACTS}/{name}", data) for name, data in fixture.artifacts)
    files.update((f"{REPRODUCER}/{name}", data) for name, data in fixture.reproducer_files)
    return files

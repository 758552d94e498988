"""Where an exported test goes, and which files go with it."""

import os
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

from ...base.files import SCRATCH_PREFIX, is_file, is_stream, require_writable
from ...base.guard import Guard
from ..fixture import Fixture
from .script import Exported
from .stamps import is_untouched, stamped

_LIT_CONFIGURATIONS = ("lit.cfg", "lit.cfg.py", "lit.site.cfg", "lit.site.cfg.py")
_OWN_SUITE = 'config.name = "cfgcut"'
_ROLE = "the exported test"

Exporter = Callable[[Fixture, str, Path | None], Exported]


def is_folder(output: Path) -> bool:
    """Whether an output is a folder: one that exists, or a new path with no suffix."""
    return output.is_dir() or not (output.suffix or output.exists())


def claim_place(output: Path, guard: Guard) -> None:
    """Refuses a bad `output` before there is a test to write."""
    if is_folder(output):
        require_writable(output)
        guard.protect(output, role="the folder of the exported test")
    else:
        guard.claim(output, _ROLE, makes_folder=True)


def export_to(output: Path, exporter: Exporter, fixture: Fixture, name: str) -> Exported:
    """Returns a fixture's test for `output`, under the first name that costs a folder no file.

    That is a new name, or that of an untouched test of the same fixture. So another fixture's test
    stays in the suite, and so does one that the user has edited.
    """
    if not is_folder(output):
        return exporter(fixture, name, None if is_stream(output) else output.parent)
    exported = exporter(fixture, name, output)
    longer = f"{name} {exported.fixture[:8]}"
    for number in count(1):
        path = output / exported.name
        if not os.path.lexists(path) or is_untouched(path, exported):
            break
        exported = exporter(fixture, longer if number == 1 else f"{longer} {number}", output)
        exported = replace(exported, displaced_by=path)
    return exported


def place(
    exported: Exported,
    output: Path,
    guard: Guard,
    set_aside: Callable[[Path], None],
) -> list[Path]:
    """Writes the test and its companions, and returns their paths with the test's first.

    `set_aside` is given the file that the test would replace, unless that is an untouched
    test of the same fixture.
    """
    test = output / exported.name if is_folder(output) else output
    guard.claim(test, _ROLE, makes_folder=True)
    if is_stream(test):
        guard.write(test, exported.text.encode())
        return [test]
    beside = exported.companions
    if _starts_a_suite(test):
        beside += exported.suite
    # A companion that is there already may have been adapted.
    files = {test.with_name(name): text for name, text in beside if name != test.name}
    files = {path: text for path, text in files.items() if not os.path.lexists(path)}
    for path in files:
        guard.claim(path, "a companion of the test", makes_folder=True)
    companions = list(files)
    text = exported.text
    if exported.text_for_other_suite and _joins_another_llvm(exported, test.parent):
        text = exported.text_for_other_suite
    files[test] = stamped(exported, text)
    if is_file(test) and test.stat().st_size and not is_untouched(test, exported):
        set_aside(test)
    test.parent.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():  # the test is last, so it is never there without the others
        guard.write(path, text.encode())
    return [test, *companions]


def _starts_a_suite(test: Path) -> bool:
    """Whether the test's folder is new, or holds only what a failed export has left."""
    folder = test.absolute().parent
    if not folder.exists():
        return True
    names = {path.name for path in folder.iterdir() if not path.name.startswith(SCRATCH_PREFIX)}
    is_in_a_suite = any(
        is_file(parent / name) for parent in folder.parents for name in _LIT_CONFIGURATIONS
    )
    return names <= {test.name} and not is_in_a_suite


def _joins_another_llvm(exported: Exported, folder: Path) -> bool:
    """Whether cfgcut made the folder a suite for a test of another LLVM.

    There this test might pass only because that LLVM never had the bug.
    """
    for name, text in exported.suite:
        if is_file(folder / name):
            existing = (folder / name).read_text(errors="replace")
            return _OWN_SUITE in existing and existing != text
    return False

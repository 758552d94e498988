"""Finds the user's checkout again, from a fixture or a test that was written for it.

Such a file holds the *way* from its own folder to the checkout, such as `../..`, and a *landmark*:
a file that the checkout has, such as `ci/mycc.toml`. The way is enough until the file is moved.
Exported tests hold a copy of this file, so it imports only the standard library.
"""

import contextlib
import os
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

CHECKOUT = "{checkout}"
"""Stands for the checkout in the command of an exported test."""


def find_checkout(folder: Path, way: str, landmark: str) -> Path | None:
    """Returns the checkout that `folder` belongs to. CFGCUT_CHECKOUT names another one."""
    if chosen := os.environ.get("CFGCUT_CHECKOUT"):
        candidates = [Path(chosen).absolute()]
    else:
        above, recorded = folders_above(folder), (folder / way).resolve()
        # From a folder above, the checkout lies along the end of the way, or is that folder itself.
        down = [part for part in Path(way).parts if part != ".."]
        candidates = [each.joinpath(*down[k:]) for each in above for k in range(len(down) + 1)]
        # After a move, the way itself may happen to lead to the old checkout, so it comes last.
        candidates.insert(0 if recorded in above else len(candidates), recorded)
    return next((each for each in candidates if os.path.lexists(each / landmark)), None)


def folders_above(folder: Path) -> list[Path]:
    """Lists a folder and those that hold it, as far as the top of its Git repository."""
    found = []
    for each in (folder.resolve(), *folder.resolve().parents):
        found.append(each)
        if os.path.lexists(each / ".git"):
            break
    return found


def required_checkout(folders: list[Path], way: str, landmark: str) -> Path:
    """Returns the checkout of the first of the folders that has one."""
    for folder in folders:
        if checkout := find_checkout(folder, way, landmark):
            return checkout
    raise AssertionError(f"no checkout with {landmark} is here; set CFGCUT_CHECKOUT to one")


@contextlib.contextmanager
def in_checkout(command: str, checkout: Path) -> Iterator[str]:
    """Fills the checkout into shell text. A link stands in for a path that would need quotes."""
    with tempfile.TemporaryDirectory() as scratch:
        if shlex.quote(str(checkout)) != str(checkout):
            Path(scratch, "checkout").symlink_to(checkout)
            checkout = Path(scratch, "checkout")
        yield command.replace(CHECKOUT, str(checkout))

"""The code with which an exported test finds the checkout that it is to test."""

import inspect
import os
from pathlib import Path

from ...base import checkouts
from ...base.files import resolved
from ..fixture import Fixture

LAUNCHER = "cfgcut_checkout.py"

_FINDER = '''

def checkout_of(folder):
    """Returns the checkout that this test is to test, given the test's own folder."""
    return required_checkout({folders}, {way!r}, {landmark!r})
'''
_MAIN = """

if __name__ == "__main__":
    import subprocess
    import sys

    command = sys.argv[2] if sys.argv[2:] else sys.stdin.read()
    with in_checkout(command, checkout_of(Path(sys.argv[1]))) as filled:
        sys.exit(subprocess.call(filled, shell=True) != 0)
"""


def way_from(folder: Path | None, fixture: Fixture) -> str:
    """Returns the way to the fixture's checkout from a test's folder, or "" if it has none.

    A test with no folder goes to standard output, and is taken to lie in the working folder.
    """
    if fixture.checkout is None:
        return ""
    return os.path.relpath(resolved(fixture.checkout.root), resolved(folder or Path()))


def finder_source(fixture: Fixture, folder: Path | None) -> str:
    """Returns Python source that defines `checkout_of` and `in_checkout`."""
    assert fixture.checkout
    module = inspect.getsource(checkouts)
    folders = "[folder]" if folder else "[folder, Path()]"
    way, landmark = way_from(folder, fixture), fixture.checkout.landmark
    finder = _FINDER.format(folders=folders, way=way, landmark=landmark)
    return module[module.index("import contextlib") :] + finder


def launcher_source(fixture: Fixture, folder: Path | None) -> bytes:
    """Returns a program that runs shell text in the checkout.

    It takes the test's folder, and then the text, which may come on standard input instead.
    """
    return (finder_source(fixture, folder) + _MAIN).encode()

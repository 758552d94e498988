"""Makes the paths in a fixture relative, so that it serves in any copy of the user's checkout.

A target file, a tool and a test script are all named by absolute paths while cfgcut runs. In a
record they start from the fixture's folder, or from `reproducer/` in the reproducer's command. In
an exported test they start with `{checkout}`. Paths outside the checkout stay as they are.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ..base.checkouts import CHECKOUT, find_checkout, folders_above
from ..base.files import is_file, resolved
from ..base.reproducer_steps import ToolStep
from ..base.shell import pieces
from .fixture import Checkout, Fixture

_DEEPEST_QUOTING = 5
"""How often a path may have been quoted: a stage, its validator and an export each quote it."""
_END_OF_PATH = re.compile(r"""[\s'"\\;|&()<>:,]|$""")
_LONGEST_PATH = 4096  # Linux's PATH_MAX


def for_folder(fixture: Fixture, folder: Path) -> Fixture:
    """Returns a fixture whose paths start from `folder`, as its record there has them."""
    fixture = _with_checkout(fixture)
    if fixture.checkout is None:
        return fixture
    root = fixture.checkout.root
    way = os.path.relpath(resolved(root), resolved(folder))
    commands = f"{fixture.test}\n{fixture.reproducer_command}"
    # The way must differ from any `..` of the user's own, or the two could not be told apart.
    while way != fixture.checkout.way and any(
        _pattern(each).search(commands) for each in (way, _from_reproducer(way))
    ):
        way = f"{way}/."
    fixture = _starting_with(fixture, Checkout(way, fixture.checkout.landmark, root))
    return replace(
        fixture,
        stage=fixture.stage.removeprefix(f"{root}/"),
        output=fixture.output.replace(f"{root}/", ""),
        diagnosis=fixture.diagnosis.replace(f"{root}/", ""),
    )


def for_test(fixture: Fixture) -> Fixture:
    """Returns a fixture whose paths start with `{checkout}`."""
    fixture = _with_checkout(fixture)
    if fixture.checkout is None:
        return fixture
    return _starting_with(fixture, replace(fixture.checkout, way=CHECKOUT))


def located(fixture: Fixture, folder: Path) -> Fixture:
    """Finds the checkout of a fixture that was just read from `folder`.

    Its target and its options get absolute paths again. Its commands stay as they are stored.
    """
    checkout = fixture.checkout or _of_absolute_target(fixture, folder)
    if checkout is None:
        return fixture
    root = checkout.root
    if fixture.checkout:
        found = (
            find_checkout(start, checkout.way, checkout.landmark) for start in (folder, Path())
        )
        root = next(filter(None, found), resolved(folder / checkout.way))
    fixture = _with_names(fixture, lambda name: _in_word(name, checkout.way, str(root)))
    return replace(fixture, checkout=replace(checkout, root=root))


def runnable(fixture: Fixture, command: str) -> str:
    """Returns one of a stored fixture's commands as it would be typed in any folder."""
    if fixture.checkout is None:
        return command
    way, root = fixture.checkout.way, str(fixture.checkout.root)
    spellings = (
        _in_text(piece, way, root if piece[0] in "'\"" else shlex.quote(root))
        for piece in pieces(command)
    )
    return "".join(spellings)


def _with_checkout(fixture: Fixture) -> Fixture:
    """Decides on the checkout of a fixture that has absolute paths. It may have none.

    That is the Git repository of the target file, or else of the working folder. Without Git, it
    is the innermost folder that holds the target file and all that is named in the working folder.
    """
    if fixture.checkout:
        return fixture
    files, home = [], Path.cwd()
    if fixture.has_target_file and (given := Path(fixture.target or "")).is_absolute():
        target = Path(os.path.normpath(given))
        fixture = _with_commands(fixture, str(given.parent), str(target.parent))
        fixture = replace(fixture, target=str(target))
        files.append(target)
        if _repository_of(target.parent) or not target.is_relative_to(home):
            home = target.parent
    repository = _repository_of(home)
    named = [*files, *_named_under(repository or home, fixture)]
    files += filter(is_file, named)
    if not files:
        return fixture
    folders = [path.parent if path in files else path for path in named]
    root = repository or Path(os.path.commonpath(folders))
    if root == root.parent:
        return fixture
    return replace(fixture, checkout=Checkout(str(root), str(files[0].relative_to(root)), root))


def _repository_of(folder: Path) -> Path | None:
    """Returns the top of the Git repository that holds a folder, spelt as that folder is."""
    return next(
        (each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None
    )


def _named_under(folder: Path, fixture: Fixture) -> Iterator[Path]:
    """Yields the files and folders at or below `folder` that the fixture names."""
    if folder == folder.parent:  # all the system's programs lie there
        return
    texts = (*(value for _, value in fixture.options), fixture.test, fixture.reproducer_command)
    for text in texts:
        for match in _pattern(str(folder)).finditer(text):
            rest = text[match.end() : match.end() + _LONGEST_PATH]
            # A path may hold a space, so the longest one that exists is taken.
            paths = [f"{folder}{rest[: end.start()]}" for end in _END_OF_PATH.finditer(rest)]
            yield Path(next(filter(os.path.lexists, reversed(paths)), folder))


def _of_absolute_target(fixture: Fixture, folder: Path) -> Checkout | None:
    """Returns the checkout of a stored fixture that names its target file by an absolute path.

    If the fixture now lies in another checkout, which has that file too, then that one is meant.
    """
    target = Path(fixture.target or "")
    if not (fixture.has_target_file and target.is_absolute()):
        return None
    above = folders_above(folder)
    root = _repository_of(above[0]) or Path.cwd()
    if root not in above or target.is_relative_to(root):
        return None
    for old_root in reversed(target.parents[:-1]):
        landmark = target.relative_to(old_root)
        if is_file(root / landmark):
            return Checkout(str(old_root), str(landmark), root)
    return None


def _starting_with(fixture: Fixture, new: Checkout) -> Fixture:
    """Returns the fixture with the way of `new` at the start of each path in its checkout."""
    old = fixture.checkout
    assert old
    fixture = _with_commands(fixture, old.way, new.way)
    fixture = _with_names(fixture, lambda name: _in_word(name, str(old.root), new.way))
    return replace(fixture, checkout=new)


def _with_names(fixture: Fixture, renamed: Callable[[str], str]) -> Fixture:
    options = tuple((key, renamed(value)) for key, value in fixture.options)
    target = renamed(fixture.target) if fixture.target else None
    return replace(fixture, target=target, options=options)


def _with_commands(fixture: Fixture, old: str, new: str) -> Fixture:
    """Replaces one way to the checkout by another, in all the commands."""
    inner_old, inner_new = _from_reproducer(old), _from_reproducer(new)
    steps = tuple(
        replace(step, words=tuple(_in_word(word, inner_old, inner_new) for word in step.words))
        if isinstance(step, ToolStep)
        else step
        for step in fixture.reproducer_steps
    )
    judge = fixture.judge
    return replace(
        fixture,
        command=_in_text(fixture.command, old, new),
        test=_in_text(fixture.test, old, new),
        judge=judge and replace(judge, command=_in_text(judge.command, old, new)),
        reproducer_command=_in_text(fixture.reproducer_command, inner_old, inner_new),
        reproducer_steps=steps,
    )


def _from_reproducer(way: str) -> str:
    return f"../{way}" if way.startswith("..") else way


def _pattern(path: str) -> re.Pattern[str]:
    """Matches a path where it starts a longer one or stands alone, also in `-I/path`."""
    return re.compile(rf"(?:(?<![\w./-])|(?<=[\s'\"]-[A-Z])){re.escape(path)}(?![\w.+@~-])")


def _in_word(word: str, old: str, new: str) -> str:
    return _pattern(old).sub(lambda _: new, word)


def _in_text(text: str, old: str, new: str) -> str:
    """Replaces a path in shell text. `new` must need no quotes that `old` did not need."""
    for _ in range(_DEEPEST_QUOTING if "'" in old else 1):
        text = _in_word(text, old, new)
        old, new = (each.replace("'", "'\"'\"'") for each in (old, new))
    return text

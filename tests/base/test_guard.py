import os
import subprocess
import sys
from pathlib import Path

import pytest

from cfgcut.base.errors import UserError
from cfgcut.base.files import write_atomically
from cfgcut.base.guard import Guard, guarded
from cfgcut.base.privacy import Privacy


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("folder").mkdir()
    Path("input").write_text("mine")
    Path("link").symlink_to("input")
    Path("hard").hardlink_to("input")
    Path("here").symlink_to(".")
    Path("dangling").symlink_to("new")
    umask = os.umask(0o022)
    yield
    os.umask(umask)


def mode_of(name):
    return Path(name).stat().st_mode & 0o777


@pytest.mark.parametrize("name", ["input", "link", "hard", "here/input", "folder/../input"])
def test_an_input_is_refused_under_any_name_and_in_either_order(name):
    with pytest.raises(UserError, match="this is an input"), guarded(Path(name), Path("input")):
        pass
    with pytest.raises(UserError, match="this is an input"), guarded(Path(name)) as guard:
        guard.protect(Path("input"))


@pytest.mark.parametrize("name", ["new", "dangling", "here/new", "folder/../new", "NEW", "new/a"])
def test_two_outputs_that_do_not_exist_yet_are_told_to_be_one(name):
    with pytest.raises(UserError, match="choose another name"), guarded(Path("new")) as guard:
        guard.claim(Path(name), "the test", makes_folder=True)


def test_a_work_folder_holds_no_input_and_no_link_that_leads_out():
    with Guard() as guard, pytest.raises(UserError, match="an input, and it lies in folder"):
        guard.protect(Path("folder/script"))
        guard.claim_folder(Path("folder"), "the work folder")
    Path("folder/history").symlink_to("../input")
    with Guard() as guard, pytest.raises(UserError, match="leads out of the work folder"):
        guard.claim_folder(Path("folder"), "the work folder")


def test_another_process_is_refused_until_it_is_killed():
    script = (
        "from pathlib import Path; from cfgcut.base.guard import Guard; guard = Guard(); "
        "guard.claim(Path('new')); guard.claim_folder(Path('folder'), 'work'); print(); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", script], **pipes) as other:
        other.stdout.readline()
        for name in ("new", "new", "dangling", "folder/inside"):
            with pytest.raises(UserError, match="another run"), guarded(Path(name)):
                pass
        other.kill()
    with guarded(Path("new")), guarded(Path("folder/inside")):
        pass
    assert not list(Path().rglob(".cfgcut-*"))


@pytest.mark.parametrize(
    ("source", "before", "after"),
    [
        (0o644, None, 0o644),
        (0o644, 0o600, 0o600),
        (0o644, 0o775, 0o775),
        (0o640, 0o660, 0o660),
        (0o640, None, 0o640),
        (0o400, None, 0o600),
        (0o600, 0o755, 0o700),
    ],
)
def test_an_output_keeps_its_mode_and_is_no_more_readable_than_its_source(source, before, after):
    Path("input").chmod(source)
    if before:
        Path("new").touch()
        Path("new").chmod(before)
    with guarded(Path("new"), Path("link")) as guard:
        guard.write(Path("new"), b"derived")
    assert mode_of("new") == after


def test_another_group_may_not_read_what_only_the_sources_group_may():
    write_atomically(Path("new"), b"", Privacy(frozenset({(0o640, os.getegid() + 1)})))
    assert mode_of("new") == 0o600


def test_a_private_file_is_private_from_its_creation(monkeypatch):
    modes, real_open = [], os.open

    def watching(path, *arguments):
        descriptor = real_open(path, *arguments)
        modes.append(mode_of(path))
        return descriptor

    Path("input").chmod(0o600)
    monkeypatch.setattr(os, "open", watching)
    write_atomically(Path("new"), b"derived", Privacy().including(Path("input")))
    write_atomically(Path("input"), b"replaced")
    assert modes == [0o600, 0o600]


def test_a_file_that_the_shell_appends_to_keeps_what_it_holds():
    with Path("input").open("a") as log:
        write_atomically(Path(f"/dev/fd/{log.fileno()}"), b" and more")
    assert Path("input").read_text() == "mine and more"

"""A reduction replaces its own untouched files, and keeps a copy of anything else."""

from pathlib import Path

import pytest

from cfgcut.base.guard import Guard
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.running.job import Job
from cfgcut.reducer.running.request import Request
from support import SAMPLES

MODULE = (SAMPLES / "two-blocks.ll").read_bytes()
OUTPUT, WORK = Path("out.ll"), Path("out.ll.work")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.ll").write_bytes(MODULE)


def reduce(test="grep -q sdiv {}", on_progress=lambda step, tests: None):
    def load(path, data, fallback):
        return parse_document(data)

    request, notes = Request(file=Path("in.ll"), output=OUTPUT, test=test), []
    with Guard() as guard:
        Job(request, guard, notes.append, load, lambda *_: None, on_progress).run()
    return [note for note in notes if "--keep-defined" not in note]  # the result divides by zero


def copies():
    return {path.read_bytes() for path in WORK.glob("previous-*")}


def test_a_rerun_on_its_own_output_keeps_no_copy():
    reduce()
    first = OUTPUT.read_bytes()
    assert reduce() == []
    assert (OUTPUT.read_bytes(), copies()) == (first, set())


@pytest.mark.parametrize(
    "edit",
    [
        lambda result: b"; my notes\n" + result,
        lambda result: (SAMPLES / "switches.ll").read_bytes(),
        lambda result: b"define void @mine() {\n  ret void\n}\n",
        lambda result: b"no module at all",
    ],
    ids=["a comment", "a larger module", "a smaller module", "text"],
)
def test_an_output_that_was_changed_is_kept(edit):
    reduce()
    result = OUTPUT.read_bytes()
    OUTPUT.write_bytes(edit(result))
    (note,) = reduce()
    assert "what out.ll held is kept as out.ll.work/previous-" in note
    assert (OUTPUT.read_bytes(), copies()) == (result, {edit(result)})


def test_an_edit_during_the_reduction_is_kept():
    edits = []

    def edit_once(step, tests):
        if not edits:
            edits.append(OUTPUT.write_bytes(b"mine"))

    reduce(on_progress=edit_once)
    assert b"sdiv" in OUTPUT.read_bytes() and copies() == {b"mine"}


def test_a_copy_that_was_edited_is_not_taken_for_the_copy():
    OUTPUT.write_bytes(b"mine")
    reduce()
    next(WORK.glob("previous-*")).write_bytes(b"mine, with more")
    OUTPUT.write_bytes(b"mine")
    reduce()
    assert copies() == {b"mine", b"mine, with more"}


def test_the_users_files_in_the_work_folder_are_kept():
    WORK.mkdir()
    names = ("input", "answers", "history.tsv", "written")
    for name in names:
        (WORK / name).write_text(f"my {name}")
    reduce()
    assert copies() == {f"my {name}".encode() for name in names}


def test_another_failure_that_was_edited_is_kept():
    test = "grep -q sdiv {} || kill -SEGV $$"
    reduce(test)
    (other,) = WORK.glob("others/*")
    other.write_bytes(mine := b"; my notes\n" + other.read_bytes())
    reduce(test)
    assert copies() == {mine}

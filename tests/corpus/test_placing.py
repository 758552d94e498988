"""An export replaces only an untouched test of the same fixture."""

from dataclasses import replace
from pathlib import Path

import pytest

from cfgcut.corpus.export import EXPORTERS, write_exported
from cfgcut.corpus.export.placing import export_to
from cfgcut.corpus.fixture import Fixture, Source
from cfgcut.corpus.store import add_fixture
from support import cfgcut

ONE = Fixture(Source(".cfg", b"cfg 1\na:\n  return\n"), target="reference")
ANOTHER = replace(ONE, module=Source(".cfg", b"cfg 1\nb:\n  return\n"))

each_form = pytest.mark.parametrize("form", EXPORTERS)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(form, fixture, output="suite"):
    exported = export_to(Path(output), EXPORTERS[form], fixture, "crash")
    return write_exported(exported, Path(output), Path("no fixture"))[0]


@each_form
def test_two_fixtures_of_one_name_get_two_tests(form):
    first = export(form, ONE)
    text = first.read_text()
    second = export(form, ANOTHER)
    assert second != first and first.read_text() == text
    assert (export(form, ANOTHER), export(form, ONE)) == (second, first)


@each_form
def test_an_untouched_test_is_brought_up_to_date(form):
    test = export(form, ONE)
    assert export(form, replace(ONE, summary="It crashes.")) == test
    assert "It crashes." in test.read_text()


@each_form
@pytest.mark.parametrize("edited", ["mine\n{}", "{}mine\n", "mine"])
def test_an_edited_test_stays(form, edited):
    mine = {}
    for _ in range(3):
        test = export(form, ONE)
        mine[test] = edited.replace("{}", test.read_text())
        test.write_text(mine[test])
    assert len(mine) == 3 and all(test.read_text() == text for test, text in mine.items())


@each_form
def test_a_file_that_is_named_is_copied_unless_it_is_untouched(form):
    test = export(form, ONE, "t.txt")
    export(form, replace(ONE, summary="It crashes."), "t.txt")
    assert not list(Path().glob("*previous*"))
    first = test.read_text()
    export(form, ANOTHER, "t.txt")
    test.write_text("mine")
    export(form, ANOTHER, "t.txt")
    assert {path.read_text() for path in Path().glob("t.txt.previous-*")} == {first, "mine"}


def test_the_command_says_what_was_in_the_way():
    for corpus, fixture in (("a", ONE), ("b", ANOTHER)):
        done = cfgcut(
            "export", add_fixture(Path(corpus), fixture, "crash"), "--as=pytest", "-o", "t"
        )
    assert "t/test_crash.py is another test" in done.stderr
    assert len(list(Path("t").glob("test_crash*.py"))) == 2

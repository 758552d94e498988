import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from cfgcut.base.reproducer_steps import BufferWords, ReducibleStep, RunStep, ToolStep
from cfgcut.corpus.fixture import Fixture, Size, Source, Status
from cfgcut.corpus.record import InvalidFixture
from cfgcut.corpus.store import BUILT_IN, add_fixture, find_fixtures, locate_fixture, read_fixture

FULL = Fixture(
    module=Source(".dot", b"digraph { a -> b -> a }\n"),
    target="llvm-o2",
    target_version="opt-19 19.1.7",
    options=(("tool", "opt-19"),),
    fault="epoch-merge",
    fails_under_fault=False,
    status=Status.FIXED,
    kind="crash",
    signature='a "quoted" <b>sign</b>',
    place="b",
    summary="größe",
    origin="seed 3",
    upstream="https://example.org/1",
    before=Size(60, 200),
    after=Size(2, 0),
    command="cfgcut check module.dot",
    test="./test.sh",
    test_input="input.dot",
    diagnosis="two\nlines",
    output="```\nlog\n",
    original=Source(".spv", b"\0\1"),
    reproducer_files=(("input.ll", b"define\n"), ("a.bin", b"\0")),
    reproducer_command="opt input.ll",
    reproducer_steps=(
        ToolStep(("opt", "it's.ll"), timeout=3),
        ReducibleStep(),
        RunStep("f0", 2, (BufferWords((1, 2)), BufferWords((3, 4), (5, 2**32 - 1))), True, 10),
    ),
)


def edit_record(folder, old, new):
    record = folder / "fixture.toml"
    assert old in record.read_text()
    record.write_text(record.read_text().replace(old, new))


def test_every_field_is_read_back(tmp_path):
    folder = add_fixture(tmp_path / "it's a corpüs", FULL)
    assert read_fixture(folder) == FULL
    assert "fails here" in (folder / "graph.svg").read_text()


def test_a_secret_in_the_command_is_not_kept_in_its_steps(tmp_path, monkeypatch):
    monkeypatch.setenv("CI_TOKEN", "s3cr3t-value")
    words = ("opt", "--key=s3cr3t-value", "input.ll")
    fixture = replace(FULL, reproducer_command=" ".join(words), reproducer_steps=(ToolStep(words),))
    record = (add_fixture(tmp_path, fixture) / "fixture.toml").read_text()
    assert "CI_TOKEN" in record and "s3cr3t" not in record


def test_the_report_quotes_text_as_text(tmp_path):
    report = (add_fixture(tmp_path, replace(FULL, summary="")) / "report.md").read_text()
    assert report.startswith('# crash: a "quoted" \\<b\\>sign')
    assert "```llvm\ndefine\n```" in report
    assert "````\n```\nlog\n````" in report
    assert "`a.bin` is attached" in report


def test_the_same_fixture_twice_adds_nothing_even_under_another_name(tmp_path):
    folder = add_fixture(tmp_path, FULL, "chosen")
    assert add_fixture(tmp_path, replace(FULL, origin="seed 4")) == folder
    other = add_fixture(tmp_path, replace(FULL, options=(("tool", "opt-22"),)))
    assert find_fixtures(tmp_path) == sorted([folder, other])


def test_a_name_that_is_taken_is_not_overwritten(tmp_path):
    folder = add_fixture(tmp_path, FULL, "chosen")
    with pytest.raises(InvalidFixture, match="holds something else"):
        add_fixture(tmp_path, replace(FULL, fault=None), "chosen")
    assert list(tmp_path.iterdir()) == [folder]
    assert read_fixture(folder) == FULL


def test_a_writer_that_is_killed_leaves_no_fixture(tmp_path):
    script = """
import os, pathlib, signal, sys
from cfgcut.corpus.fixture import Fixture, Source
from cfgcut.corpus.store import add_fixture
write = pathlib.Path.write_bytes
pathlib.Path.write_bytes = lambda *a: (write(*a), os.kill(os.getpid(), signal.SIGKILL))
add_fixture(pathlib.Path(sys.argv[1]), Fixture(Source(".txt", b"x")))
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], check=False)
    assert done.returncode == -signal.SIGKILL
    assert list(tmp_path.rglob("fixture.toml"))
    assert find_fixtures(tmp_path) == []


@pytest.mark.parametrize("name", ["module.dot", "fixture.toml", "reproducer", "reproducer/a.bin"])
def test_a_link_is_not_followed(tmp_path, name):
    folder = add_fixture(tmp_path / "corpus", FULL)
    (folder / name).rename(tmp_path / "outside")
    (folder / name).symlink_to(tmp_path / "outside")
    with pytest.raises(InvalidFixture, match="may not hold links"):
        read_fixture(folder)


def test_a_linked_folder_is_refused_and_a_pipe_is_not_opened(tmp_path):
    folder = add_fixture(tmp_path / "elsewhere", FULL)
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/link").symlink_to(folder)
    assert find_fixtures(tmp_path / "corpus") == [tmp_path / "corpus/link"]
    with pytest.raises(InvalidFixture, match="a link in a corpus is not followed"):
        read_fixture(tmp_path / "corpus/link")
    assert find_fixtures(tmp_path / "corpus/link") == [folder]  # which the user has named
    (folder / "output.txt").unlink()
    os.mkfifo(folder / "output.txt")
    with pytest.raises(InvalidFixture, match="not a plain file"):
        read_fixture(folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"module.dot"', '"../outside.dot"', ":4:1: 'module' must be `module` and a suffix"),
        ('"original.spv"', '"original.spv/../../x"', "'original' must be"),
        ('"a.bin"', '"../a.bin"', "'reproducer.files' must hold plain base names"),
        ('"output.txt"', '"../log"', "'failure.output' must be \"output.txt\""),
        ('"input.dot"', '"../input.dot"', "'test_input' must be a plain base name"),
        ("version = 3", "version = 4", "is 4, but this cfgcut reads 1 to 3"),
        ('"fixed"', '"done"', '\'status\' must be "open" or "fixed"'),
        ("signature =", "signatur =", "'failure.signatur' is not a key"),
        ("blocks = 60", 'blocks = "60"', "'before.blocks' must be an integer"),
        ("version = 3", "version =", ":1:10: not valid TOML"),
        ('"reducible"', '"other"', r"'reproducer.step\[1\].kind' Invalid value"),
        ('"f0"', '"f0() ; RUN: x"', r"'reproducer.step\[2\].function' must be a plain name"),
        ("instances = 2", "instances = 0", "must be above 0"),
        ('"1 2"', '"1 x"', "must hold numbers and spaces"),
        ('"1 2"', '"1 2 3"', "the same number of words for each instance"),
    ],
)
def test_a_bad_record_is_refused_with_its_key(tmp_path, old, new, message):
    folder = add_fixture(tmp_path, FULL)
    edit_record(folder, old, new)
    with pytest.raises(InvalidFixture, match=message):
        read_fixture(folder)


def test_a_reproducer_cannot_be_written_outside_its_folder(tmp_path):
    with pytest.raises(InvalidFixture, match="plain base names"):
        add_fixture(tmp_path / "corpus", replace(FULL, reproducer_files=(("../../x", b""),)))
    assert list(tmp_path.rglob("*")) == [tmp_path / "corpus"]


def test_a_corpus_of_one_stands_for_its_fixture(tmp_path):
    folder = add_fixture(tmp_path, FULL)
    assert locate_fixture(tmp_path) == locate_fixture(folder / "module.dot") == folder
    add_fixture(tmp_path, replace(FULL, fault=None))
    with pytest.raises(InvalidFixture, match="holds 2 fixtures"):
        locate_fixture(tmp_path)


def test_the_built_in_fixtures_are_whole_and_distinct():
    folders = find_fixtures(BUILT_IN)
    assert len({read_fixture(folder).identity for folder in folders}) == len(folders) > 0
    assert [folder.name for folder in folders if not (folder / "graph.svg").is_file()] == []

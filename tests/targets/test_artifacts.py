"""A target file's fixture has a report, and the files that the compiler read and wrote."""

import pytest

from cfgcut.corpus.fixture import Fixture, Source
from cfgcut.corpus.store import add_fixture, read_fixture
from cfgcut.reducer.formats.table import parse_document
from cfgcut.targets.target import TargetSpec
from cfgcut.targets.triage.failure_test import failure_test

MODULE = b"cfg 1\noutput out[1]\nvar x: u32\na:\n  x = 77\n  out[0] = x\n  return\n"
START = 'version = 2\ninput = "cfg"\n'
STAGES = """output = "cfg"
[[stage]]
name = "first"
command = "sed '$a# first'"
[[stage]]
name = "second"
command = "{}"
"""


@pytest.mark.parametrize(
    ("description", "kind", "files"),
    [
        ('output = "cfg"\ncommand = "sed s/77/78/"', "wrong-result", {"output.cfg": "78"}),
        (
            'command = "sed s/77/78/"\nvalidator = "! grep 78"',
            "invalid-output",
            {"output.out": "78"},
        ),
        (STAGES.format("sed s/77/78/"), "wrong-result", {"stage1.cfg": "77", "output.cfg": "78"}),
        (STAGES.format("sed /77/q1"), "crash", {"stage1.cfg": "# first"}),
    ],
)
def test_the_files_on_the_way_to_a_failure_are_kept(tmp_path, description, kind, files):
    (tmp_path / "cc.toml").write_text(START + description)
    document = parse_document(MODULE)
    with failure_test(TargetSpec(str(tmp_path / "cc.toml")), document) as test:
        fixture = Fixture(Source(".cfg", MODULE), **test.facts(document))
    folder = add_fixture(tmp_path / "kept", fixture)
    assert (fixture.kind, read_fixture(folder).artifacts) == (kind, fixture.artifacts)
    kept = {path.name: path.read_text() for path in (folder / "artifacts").iterdir()}
    assert "77" in kept.pop("input.cfg") and kept.keys() == files.keys()
    report = (folder / "report.md").read_text()
    for name, text in files.items():
        assert text in kept[name] and kept[name] in report
    assert (fixture.reproducer_command or "--target ../../cc.toml") in report

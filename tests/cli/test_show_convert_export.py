import json
import shutil

import pytest
from formats_support import SAMPLES

from support import cfgcut


def test_show_counts_and_draws_whatever_the_name(tmp_path):
    odd = tmp_path / 'it\'s "ä" file.txt'
    shutil.copy(SAMPLES / "shader.spv", odd)
    done = cfgcut("show", odd, "--json", "-o", tmp_path / "ä b.svg")
    found = json.loads(done.stdout)
    assert [found[key] for key in ("format", "functions", "blocks", "edges", "instructions")] == [
        *("spv", 2, 12, 15, 26)
    ]
    assert (found["loops"], found["depth"], found["reducible"]) == (1, 1, True)
    assert (tmp_path / "ä b.svg").read_text().startswith("<svg")
    assert done.stderr == ""


def test_a_dump_converts_with_a_warning(tmp_path):
    done = cfgcut("convert", SAMPLES / "dsl-kernel.debug.xir", "-o", tmp_path / "a.cfg")
    assert "loses the order of blocks" in done.stderr
    assert "kept the control flow of %13 (30 blocks)" in done.stderr
    assert cfgcut("show", tmp_path / "a.cfg").stdout.startswith(
        "cfg: 1 function, 30 blocks, 38 edges"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("convert", "a.xir", "-o", "./a.xir"), "this is an input"),
        (("convert", "a.xir", "-o", "a.cfg"), "this dump is incomplete"),
        (("show", "a.xir", "-o", "a.png"), "a picture is an .svg file"),
        (("export", ".", "--as", "lit"), "no fixture is here"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(tmp_path, arguments, message):
    shutil.copy(SAMPLES / "raw.xir", tmp_path / "a.xir")
    done = cfgcut(*arguments, cwd=tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.xir"]


def test_export_takes_a_built_in_fixture_by_name_and_says_what_the_test_runs(tmp_path):
    done = cfgcut("export", "six-booleans", "--as", "pytest", cwd=tmp_path)
    assert "def test_six_booleans(tmp_path):" in done.stdout
    assert "the test runs: cfgcut check module.cfg --target=reference" in done.stderr

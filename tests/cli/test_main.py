import json
import subprocess
import sys

from support import cfgcut


def test_help_loads_nothing_but_the_command_line():
    code = """
import sys
from cfgcut.cli.main import app
app(["--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)"""
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = ("llvmlite", "networkx", "tqdm", "cfgcut.compiler", "cfgcut.reducer", "cfgcut.fuzz")
    assert "reduce" in result.stdout
    assert [name for name in result.stderr.split() if name.startswith(heavy)] == []


def test_a_missing_file_is_one_line_and_status_2(tmp_path):
    for command in (["check"], ["run"], ["show"], ["compile", "--emit", "ast"]):
        result = cfgcut(*command, "absent.cfg", cwd=tmp_path)
        assert result.returncode == 2
        assert result.stderr.startswith("cfgcut: absent.cfg: ") and result.stderr.count("\n") == 1


def test_faults_are_listed_and_a_near_miss_is_named(tmp_path):
    faults = json.loads(cfgcut("faults", "--json").stdout)
    assert len({fault["name"] for fault in faults}) == len(faults) >= 20
    assert 2 * sum(fault["silent"] for fault in faults) >= len(faults)
    result = cfgcut("fuzz", "--fault", "epoch", "--out", tmp_path / "out")
    assert result.returncode == 2 and "did you mean epoch-merge?" in result.stderr

import json
import subprocess
import sys


def test_the_json_says_where_the_time_went(tmp_path):
    command = [sys.executable, "-m", "cfgcut.cli", "fuzz", "--target", "llvm-o2", "--cases", "4"]
    command += ["--blocks", "10", "--seed", "1", "-j", "1", "--json", "--out", str(tmp_path)]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    (target,) = report["targets"]
    spent = target["seconds_in"]
    assert all(spent[part] > 0 for part in ("generate", "interpret", "emit", "compiler", "execute"))
    assert abs(spent["compiler"] / sum(spent.values()) - target["compiler_share"]) < 1e-9
    assert sum(spent.values()) < report["seconds"]

"""Reducing source text beside C-Vise: an HLSL shader on which clang 22's SPIR-V back end aborts.

python bench/text.py [--no-peer]
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import cpu_seconds, table

SHADER = Path(__file__).with_name("programs") / "switches.hlsl"
TEST = """#!/bin/sh
echo >> {log}
ulimit -c 0 -v 2000000
LLVM_DISABLE_SYMBOLIZATION=1 timeout 5 clang-22 -cc1 -x hlsl -hlsl-entry main -emit-obj \\
  -triple spirv1.6-unknown-vulkan1.3-compute -o /dev/null {name} 2>&1 |
  grep -q 'No valid candidate in the queue'
"""


def row(reducer: str) -> list[object]:
    with tempfile.TemporaryDirectory() as name:
        script, log, result = (Path(name, each) for each in ("test.sh", "log", SHADER.name))
        script.write_text(TEST.format(log=log, name=SHADER.name))
        script.chmod(0o755)
        if reducer == "cfgcut":
            command = [sys.executable, "-m", "cfgcut.cli", "reduce", SHADER, "--test", script]
            command += ["-o", result]
        else:
            shutil.copy(SHADER, result)
            command = ["cvise", "--n", "1", script, SHADER.name]
        start = cpu_seconds()
        subprocess.run(command, cwd=name, capture_output=True, check=True)
        seconds, calls = cpu_seconds() - start, len(log.read_text())
        subprocess.run([script], cwd=name, capture_output=True, check=True)
        text = result.read_text()
    print(text, file=sys.stderr)
    return [reducer, calls, seconds, len(text), len("".join(text.split()))]


if __name__ == "__main__":
    reducers = ["cfgcut"] + ["C-Vise"] * (
        "--no-peer" not in sys.argv and bool(shutil.which("cvise"))
    )
    if shutil.which("clang-22"):
        table(["Reducer", "Calls", "CPU seconds", "Bytes", "Without spaces"], map(row, reducers))
    else:
        print("skipped: clang-22 is not on the PATH")

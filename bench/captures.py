"""Reducing SPIR-V beside spirv-reduce, and a large XIR file, each under an outside test script.

python bench/captures.py [FOLDER_OF_SPVASM_FILES]
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import cpu_seconds, table

from cfgcut.fuzz.convert import render_module
from cfgcut.fuzz.generator import PROFILES, generate
from cfgcut.reducer.formats.table import read_document

CFGCUT = str(Path(sys.executable).with_name("cfgcut"))
SHADER = Path(__file__).parent.parent / "tests/reducer/formats/samples/cross-loop-assert.spv"

# Each script logs one line a call, which says whether the candidate was valid.
VALIDATE = """#!/bin/sh
ulimit -c 0
if {validate} >/dev/null 2>&1; then echo valid >>{log}; else echo invalid >>{log}; exit 2; fi
"""
CROSS = """timeout 5 spirv-cross -V "$1" 2>&1 | grep -q 'merge == SPIRBlock::MergeLoop'"""
# The file has a switch, and one loop inside another.
NESTED = """tr -d ' \\n' <summary | grep -qE '"switches":[1-9].*"depth":([2-9]|[1-9][0-9])'"""


def run(reducer: str, source: Path, validate: str, test: str) -> list[float]:
    """Blocks before and after, instructions after, calls, invalid calls and processor seconds."""
    with tempfile.TemporaryDirectory() as name:
        script, log, output = (Path(name, n) for n in ("test.sh", "log", f"out{source.suffix}"))
        script.write_text(VALIDATE.format(validate=validate, log=log) + test + "\n")
        script.chmod(0o755)
        command = {
            "cfgcut": [CFGCUT, "reduce", source, "--test", script, "-j", "1", "-o", output],
            "spirv-reduce": ["spirv-reduce", source, "-o", output, "--", script],
        }[reducer]
        start = cpu_seconds()
        subprocess.run(command, cwd=name, capture_output=True, check=True)
        seconds, calls = cpu_seconds() - start, log.read_text().split()
        subprocess.run([script, output], cwd=name, capture_output=True, check=True)
        before, after = read_document(source).size(), read_document(output).size()
    return [before.blocks, *after[:2], len(calls), calls.count("invalid"), seconds]


def assembly_files(folder: Path, scratch: Path) -> Iterator[list[float]]:
    """Each file that validates, as text and assembled, while it has a branch or a switch."""
    for path in sorted(folder.glob("*.spvasm")):
        version = re.search(r"Version: (1\.\d)", path.read_text())
        flag = f"--target-env spv{version[1] if version else 1.3}"
        binary = scratch / "assembled.spv"
        subprocess.run(["spirv-as", *flag.split(), path, "-o", binary], check=True)
        if subprocess.run(["spirv-val", binary], capture_output=True, check=False).returncode:
            continue
        forks = "grep -qE 'OpBranchConditional|OpSwitch'"
        if not re.search("OpBranchConditional|OpSwitch", path.read_text()):
            forks = "grep -q OpBranch"
        yield run(
            "cfgcut", path.absolute(), f'spirv-as {flag} "$1" -o - | spirv-val -', f'{forks} "$1"'
        )
        yield run("cfgcut", binary, 'spirv-val "$1"', f'spirv-dis "$1" | {forks}')


def rows(scratch: Path) -> Iterator[list[object]]:
    tools = ("spirv-val", "spirv-cross", "spirv-reduce", "spirv-as", "spirv-dis")
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        print(f"SPIR-V is skipped: {', '.join(missing)} not on the PATH", file=sys.stderr)
    else:
        for reducer in ("cfgcut", "spirv-reduce"):
            validate = 'spirv-val --target-env vulkan1.1 "$1"'
            yield ["SPIRV-Cross assertion", reducer, *run(reducer, SHADER, validate, CROSS)]
    if sys.argv[1:] and not missing:
        runs = list(assembly_files(Path(sys.argv[1]), scratch))
        name = f"{len(runs) // 2} files, as text and assembled"
        yield [name, "cfgcut", *map(sum, zip(*runs, strict=True))]
    else:
        print("No folder of .spvasm files is reduced", file=sys.stderr)
    kernel = scratch / "kernel.xir"
    kernel.write_bytes(render_module(generate(1, 2000, mix=PROFILES["reducible"]), ".xir"))
    yield [
        "Generated XIR",
        "cfgcut",
        *run("cfgcut", kernel, f'({CFGCUT} show "$1" --json >summary)', NESTED),
    ]


if __name__ == "__main__":
    header = ["Input", "Reducer", "Blocks in", "Blocks out", "Instructions out", "Calls", "Invalid"]
    with tempfile.TemporaryDirectory() as folder:
        table([*header, "CPU seconds"], rows(Path(folder)))

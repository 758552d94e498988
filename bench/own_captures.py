"""Makes captures of the programs in `programs/`, whose failures lie in the payload.

    python bench/own_captures.py FOLDER

Each gets a folder with an input and a `test.sh FILE`, as `reducer.py` takes them. A failure is a
real error of a back end, or a transformation that stands in for a miscompilation.
"""

import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")
FRONT_END = "-O2 -Xclang -disable-llvm-passes"
AMD = "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib"


def forms(text: str) -> str:
    optimised = """opt-22 -passes='default<O2>' -S "$1" 2>/dev/null"""
    return f"""grep -q '{text}' "$1" && exit 1\n{optimised} | grep -q '{text}'"""


def says(tool: str, text: str) -> str:
    return f"""{tool} "$1" 2>&1 | grep -q '{text}'"""


CAPTURES = {
    "c-abs": ("packets.c", FRONT_END, forms("llvm.abs")),
    "c-reduction": ("packets.c", FRONT_END, forms("llvm.vector.reduce.add")),
    "c-bpf-division": (
        "packets.c",
        "-O1 -g --target=bpf -mcpu=v2",
        says("llc-22 -o -", "signed div"),
    ),
    "cxx-saturation": ("ledger.cpp", f"{FRONT_END} -g", forms("llvm.uadd.sat")),
    "cxx-funclets": (
        "ledger.cpp",
        "-O0 -fexceptions --target=x86_64-pc-windows-msvc",
        says("llc-22 -O0 -o -", "CATCHRET"),
    ),
    "opencl-sine": ("waves.cl", f"{FRONT_END} {AMD}", says("llc-22 -mcpu=gfx90a -o -", "fsin")),
    "glsl-query-lod": (
        "terrain.frag",
        "",
        says("spirv-cross --msl --msl-version 20000", "QueryLod is only"),
    ),
}


def make(folder: Path) -> None:
    for name, (program, flags, test) in CAPTURES.items():
        (case := folder / name).mkdir(parents=True, exist_ok=True)
        if program.endswith(".frag"):
            command = ["glslangValidator", "-V", program, "-o", case / "input.spv"]
            verifier = 'spirv-val "$1"'
        else:
            command = [
                "clang-22",
                "-S",
                "-emit-llvm",
                *flags.split(),
                program,
                "-o",
                case / "input.ll",
            ]
            verifier = 'opt-22 -passes=verify -disable-output "$1"'
        subprocess.run(command, cwd=PROGRAMS, check=True, capture_output=True)
        lines = [
            "#!/bin/sh",
            "export LLVM_DISABLE_SYMBOLIZATION=1",
            f"{verifier} >/dev/null 2>&1 || exit 2",
        ]
        (case / "test.sh").write_text("\n".join([*lines, test, ""]))
        (case / "test.sh").chmod(0o755)


if __name__ == "__main__":
    make(Path(sys.argv[1]).absolute())

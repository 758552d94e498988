"""Runs printed C++ coroutines under the address, leak and undefined-behaviour sanitizers.

    python bench/sanitized.py [CASES [FIRST_SEED [COMPILER]]]    (1,000, 0 and g++)

Each must also give the interpreter's outputs. Many share a translation unit, which is cheaper.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from cfgcut.fuzz.generator import generate
from cfgcut.targets.builtin.cxx_coro import checking_main
from cfgcut.targets.chain.batch import Case
from cfgcut.targets.forms import CxxText
from cfgcut.targets.oracles.expectation import expect

BLOCKS, AT_ONCE = (6, 8, 12, 16, 24), 50
FLAGS = ("-std=c++20", "-w", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


def program(seeds: range) -> str:
    modules = {f"f{s}": generate(s, BLOCKS[s % len(BLOCKS)], "coroutines") for s in seeds}
    parts = ["#include <cstdio>\n#include <cstring>", CxxText().bundle(modules).decode()]
    for name, module in modules.items():
        parts.append(
            f"namespace {name}_check {{\n{checking_main(Case(module, name, expect(module)))}}}"
        )
    checks = "".join(f'if ({n}_check::main()) wrong = puts("{n} is wrong");\n' for n in modules)
    return "\n".join([*parts, f"int main() {{ int wrong = 0;\n{checks} return wrong != 0; }}"])


def main(cases: str = "1000", first: str = "0", compiler: str = "g++") -> int:
    seeds, failed = range(int(first), int(first) + int(cases)), 0
    for at in range(0, len(seeds), AT_ONCE):
        with TemporaryDirectory() as folder:
            built, source = Path(folder, "cases"), program(some := seeds[at : at + AT_ONCE])
            command = [compiler, *FLAGS, "-xc++", "-", "-o", built]
            subprocess.run(command, input=source.encode(), check=True)
            if subprocess.run([built], check=False).returncode:
                print(f"a failure among seeds {some[0]} to {some[-1]}")
                failed += 1
    print(f"{len(seeds)} cases; {failed} translation units failed")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

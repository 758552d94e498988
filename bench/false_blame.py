"""What `reduce --miscompile` says of sound pipelines on real code. It should blame none.

    python bench/false_blame.py DIR [--sample 70] [--levels 1 2 3] [--cfgcut PATH] [--keep DIR]

DIR has a folder for each language, which holds `.ll` or `.bc` files as a front end wrote them:

    clang-22 -O2 -Xclang -disable-llvm-passes -c -emit-llvm x.c
    rustc -C opt-level=2 -C no-prepopulate-passes --emit llvm-bc lib.rs

Each function of a seeded sample is taken out with all that it calls, and judged alone.

A folder may instead hold compute shaders, as `.spv` files, for `spirv-opt -O`.
"""

import argparse
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

from measure import cpu_seconds, table

# A shorter function only forwards to another, and would make the sample look easy.
FEWEST_LINES = 20
DEFINITION = re.compile(r'^define [^@\n]*@("[^"\\]*"|[-\w$.]+)\(.*?^}', re.MULTILINE | re.DOTALL)
VERDICTS = ("same", "undecided", "out of time", "blamed")


class Function(NamedTuple):
    file: Path
    name: str


def output_of(*words: object, given: str | None = None) -> str:
    return subprocess.check_output(list(map(str, words)), input=given, text=True)


def functions_in(folder: Path) -> Iterator[Function]:
    """Yields each function once, though many files may hold a copy of an inline one."""
    seen = set()
    for file in sorted(path for path in folder.rglob("*") if path.suffix in (".ll", ".bc")):
        for match in DEFINITION.finditer(output_of("opt-22", "-S", file)):
            name = match[1].strip('"')
            if match[0].count("\n") >= FEWEST_LINES and name not in seen:
                seen.add(name)
                yield Function(file, name)


def extracted(function: Function) -> str:
    """Returns a module of the function and its callees, which are internal as in a real one."""
    flags = ["--recursive", "--keep-const-init", f"--func={function.name}", "-S", "-o", "-"]
    # A body that is only there to be inlined would be dropped, unless it is made an ordinary one.
    head = rf'^define available_externally (?=[^@\n]*@"?{re.escape(function.name)}"?\()'
    text = re.sub(head, "define ", output_of("opt-22", "-S", function.file), flags=re.MULTILINE)
    text = output_of("llvm-extract-22", *flags, given=text)
    public = f"-internalize-public-api-list={function.name}"
    return output_of("opt-22", "-S", "-passes=internalize,globaldce", public, given=text)


def judge(cfgcut: str, module: Path, entry: str, command: str, seconds: int) -> tuple[str, str]:
    """Returns the verdict and what cfgcut said. It is stopped as soon as it blames the command."""
    words = [cfgcut, "reduce", module.name, f"--entry={entry}", "-j", "1", "--fresh"]
    with subprocess.Popen(
        [*words, "--miscompile", command],
        cwd=module.parent,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds)),
    ) as process:
        said = ""
        for line in process.stderr or ():
            said += line
            if "keeping: " in line:
                process.kill()
                return "blamed", said
    if process.returncode < 0:
        return "out of time", said
    if process.returncode not in (2, 3):
        sys.exit(f"{module}: cfgcut ended with the status {process.returncode}:\n{said}")
    return "same" if process.returncode == 3 else "undecided", said


def row_of_shaders(folder: Path, options: argparse.Namespace, scratch: Path) -> tuple[object, ...]:
    shaders = sorted(folder.glob("*.spv"))
    sample = Random(options.seed).sample(shaders, min(options.sample, len(shaders)))
    counts, times = Counter[str](), []
    for shader in sample:
        module, started = scratch / f"{folder.name}-{shader.name}", cpu_seconds()
        module.write_bytes(shader.read_bytes())
        command = f"{options.spirv_opt} -O {{}} -o -"
        verdict, said = judge(options.cfgcut, module, "main", command, options.seconds)
        times.append(cpu_seconds() - started)
        counts[verdict] += 1
        module.with_suffix(".txt").write_text(f"{verdict} in {times[-1]:.1f} s\n{said}")
        if verdict == "blamed":
            print(f"spirv-opt -O is blamed for {shader}", file=sys.stderr)
    return folder.name, len(sample), *(counts[v] for v in VERDICTS), statistics.median(times)


def row_of(language: Path, options: argparse.Namespace, scratch: Path) -> tuple[object, ...]:
    if any(language.glob("*.spv")):
        return row_of_shaders(language, options, scratch)
    functions = list(functions_in(language))
    sample = Random(options.seed).sample(functions, min(options.sample, len(functions)))
    counts, times = Counter[str](), []
    for number, function in enumerate(sample):
        module = scratch / f"{language.name}-{number}.ll"
        module.write_text(extracted(function))
        for level in options.levels:
            started = cpu_seconds()
            command = f"opt-22 -O{level} -S {{}}"
            verdict, said = judge(options.cfgcut, module, function.name, command, options.seconds)
            times.append(cpu_seconds() - started)
            counts[verdict] += 1
            module.with_suffix(f".O{level}.txt").write_text(f"{verdict}\n{said}")
            if verdict == "blamed":
                print(
                    f"-O{level} is blamed for {function.name} of {function.file}", file=sys.stderr
                )
    return language.name, len(sample), *(counts[v] for v in VERDICTS), statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sample", type=int, default=70, help="functions of each language")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--levels", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--seconds", type=int, default=10, help="of CPU time, for each verdict")
    parser.add_argument("--cfgcut", default=str(Path(sys.executable).with_name("cfgcut")))
    parser.add_argument("--spirv-opt", default="spirv-opt")
    parser.add_argument("--keep", type=Path, help="a folder for each module and its verdicts")
    options = parser.parse_args()
    languages = sorted(path for path in options.folder.iterdir() if path.is_dir())
    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.keep or Path(temporary)
        scratch.mkdir(parents=True, exist_ok=True)
        rows = (row_of(language, options, scratch) for language in languages)
        table(("Language", "Functions", *map(str.capitalize, VERDICTS), "Median CPU seconds"), rows)


if __name__ == "__main__":
    main()

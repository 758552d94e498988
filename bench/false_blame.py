"""What `reduce --miscompile` says of sound pipelines on real code. It should blame none.

    python bench/false_blame.py DIR [--sample 64] [--compilers opt-O2 llc-O2] [--keep DIR]
    python bench/false_blame.py --csmith 30
    python bench/false_blame.py --kept DIR

DIR has a folder for each language, which holds `.ll` or `.bc` files as a front end wrote them:

    clang-22 -O2 -Xclang -disable-llvm-passes -c -emit-llvm x.c
    rustc -C opt-level=2 -C no-prepopulate-passes --emit llvm-bc lib.rs

A folder may instead hold compute shaders, as `.spv` files, for `spirv-opt -O`.

Each function of a seeded sample is taken out with all that it calls, and judged alone. `--kept`
judges the modules that `--keep` has saved. `--csmith` needs Debian's csmith and libcsmith-dev.
"""

import argparse
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from random import Random
from typing import NamedTuple

from measure import cpu_seconds, table

# A shorter function only forwards to another, and would make the sample look easy.
FEWEST_LINES = 20
DEFINITION = re.compile(r'^define [^@\n]*@("[^"\\]*"|[-\w$.]+)\(.*?^}', re.MULTILINE | re.DOTALL)
VERDICTS = ("same", "undecided", "out of time", "blamed")
COMPILERS = {
    **{f"opt-O{level}": f"opt-22 -O{level} -S {{}}" for level in (1, 2, 3)},
    "llc-O2": "llc-22 -O2 -relocation-model=pic {} -o -",
}
ENTRY = re.compile(r'^define (?!internal|private|available)[^@\n]*@"?([^"(]*)', re.MULTILINE)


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


def sampled(folder: Path, size: int, seed: int, scratch: Path) -> Iterator[Path]:
    """Writes a module for each function of a sample of each language."""
    for language in sorted(path for path in folder.iterdir() if path.is_dir()):
        shaders = sorted(language.glob("*.spv"))
        for shader in Random(seed).sample(shaders, min(size, len(shaders))):
            module = scratch / f"{language.name}-{shader.name.replace('-', '_')}"
            module.write_bytes(shader.read_bytes())
            yield module
        functions = list(functions_in(language))
        for number, function in enumerate(
            Random(seed).sample(functions, min(size, len(functions)))
        ):
            module = scratch / f"{language.name}-{number}.ll"
            module.write_text(extracted(function))
            yield module


def csmith_programs(count: int, scratch: Path) -> Iterator[Path]:
    """Writes the programs of the first seeds, as a front end gives them to the optimiser."""
    clang = ["clang-22", "-w", "-O2", "-Xclang", "-disable-llvm-passes", "-I/usr/include/csmith"]
    for seed in range(1, count + 1):
        module = scratch / f"csmith-{seed}.ll"
        source = subprocess.check_output(["csmith", "--no-argc", "--seed", str(seed)], cwd=scratch)
        subprocess.run(
            [*clang, "-xc", "-", "-S", "-emit-llvm", "-o", module], input=source, check=True
        )
        yield module


def entry_of(module: Path) -> str:
    """Returns `main`, or else the one function that is not internal."""
    names = ["main"] if module.suffix == ".spv" else ENTRY.findall(module.read_text())
    return "main" if "main" in names else str(names[0])


def judge(cfgcut: str, module: Path, command: str, seconds: int) -> tuple[str, str]:
    """Returns the verdict and what cfgcut said. It is stopped as soon as it blames the compiler."""
    words = [cfgcut, "reduce", module.name, f"--entry={entry_of(module)}", "-j", "1", "--fresh"]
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


def row_of(
    language: str, modules: Sequence[Path], compiler: str, options: argparse.Namespace
) -> tuple[object, ...]:
    counts, times, command = Counter[str](), [], COMPILERS[compiler]
    if modules[0].suffix == ".spv":
        compiler, command = "spirv-opt", f"{options.spirv_opt} -O {{}} -o -"
    for module in modules:
        started = cpu_seconds()
        verdict, said = judge(options.cfgcut, module, command, options.seconds)
        times.append(cpu_seconds() - started)
        counts[verdict] += 1
        module.with_suffix(f".{compiler}.txt").write_text(f"{verdict} {times[-1]:.2f}\n{said}")
        if verdict == "blamed":
            print(f"{compiler} is blamed for {module.name}:\n{said}", file=sys.stderr)
    verdicts = (counts[verdict] for verdict in VERDICTS)
    return language, compiler, len(times), *verdicts, statistics.median(times), max(times)


def language_of(module: Path) -> str:
    return module.stem.rpartition("-")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("folder", type=Path, nargs="?")
    source.add_argument("--csmith", type=int, metavar="PROGRAMS")
    source.add_argument("--kept", type=Path, metavar="DIR")
    parser.add_argument("--sample", type=int, default=64, help="functions of each language")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--compilers", nargs="+", choices=COMPILERS, default=["opt-O2"])
    parser.add_argument("--seconds", type=int, default=30, help="of CPU time, for each verdict")
    parser.add_argument("--cfgcut", default=str(Path(sys.executable).with_name("cfgcut")))
    parser.add_argument("--spirv-opt", default="spirv-opt")
    parser.add_argument("--keep", type=Path, help="a folder for each module and its verdicts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.keep or Path(temporary)
        scratch.mkdir(parents=True, exist_ok=True)
        if options.kept:
            modules = sorted([*options.kept.glob("*.ll"), *options.kept.glob("*.spv")])
        elif options.csmith:
            modules = list(csmith_programs(options.csmith, scratch))
        else:
            modules = list(sampled(options.folder, options.sample, options.seed, scratch))
        languages = [(name, list(group)) for name, group in groupby(modules, language_of)]
        rows = (row_of(*each, name, options) for name in options.compilers for each in languages)
        verdicts = map(str.capitalize, VERDICTS)
        table(("Language", "Compiler", "Modules", *verdicts, "Median CPU s", "Most CPU s"), rows)


if __name__ == "__main__":
    main()

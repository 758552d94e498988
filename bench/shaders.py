"""Holds the SPIR-V interpreter to lavapipe and SwiftShader, and times what it is used for.

    python bench/shaders.py agreement [--seconds 600] [--real DIR]
    python bench/shaders.py reductions
    python bench/shaders.py campaigns [--cases 300]

`agreement` spends its CPU time on generated kernels and on shaders of random expressions, and then
takes each `.spv` file under DIR. It names every shader on which a driver departs from the
interpreter. A generated kernel must also do what its `.cfg` module does, so a departure on one is
the driver's bug. `campaigns` times the interpreter alone, on generated kernels.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path

import psutil
from measure import cpu_seconds, keep_to_one_core, table
from random_shaders import random_shader

from cfgcut.base.errors import UserError
from cfgcut.compiler.devices import Work
from cfgcut.corpus.store import BUILT_IN
from cfgcut.fuzz.convert import render_module
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.meaning.given import GivenInput, input_of
from cfgcut.reducer.meaning.runs import End
from cfgcut.reducer.shaders.declarations import Binding
from cfgcut.reducer.shaders.devices import Mishap, NoResult, departure
from cfgcut.reducer.shaders.meaning import ShaderMeaning
from cfgcut.reducer.shaders.values import Stop
from cfgcut.targets.oracles.expectation import Expectation, expect
from cfgcut.targets.oracles.shaders import dispatched
from cfgcut.targets.runners.shader_devices import ShaderDevices

CFGCUT = str(Path(sys.executable).with_name("cfgcut"))
PROGRAMS = Path(__file__).with_name("programs")
DRAWN = [GivenInput(seed) for seed in range(8)]
STEPS = 2_000_000
FIELDS, BRANCHES = 90, 670
"""Each branch makes three blocks."""

Subject = tuple[str, bytes, list[GivenInput]]


def compiled(source: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--target-env", "vulkan1.1", "--stdin", "-S", "comp", "-o", f"{folder}/a.spv"]
        subprocess.run(
            ["glslangValidator", *flags], input=source.encode(), check=True, capture_output=True
        )
        return Path(folder, "a.spv").read_bytes()


def kernels() -> Iterator[tuple[int, bytes, Expectation]]:
    for seed in count():
        module = generate(seed, 12 + seed % 3 * 12, "reducible")
        try:
            code = render_module(module, ".spv")
        except UserError:  # it has barriers, which cfgcut's own SPIR-V lacks
            continue
        if isinstance(wanted := expect(module), Expectation):
            yield seed, code, wanted


def generated() -> Iterator[Subject]:
    for seed, code, wanted in kernels():
        words = [Work(range(wanted.instances)).encoded(), *wanted.all_before()]
        buffers = {f"binding 0.{k}": list(each) for k, each in enumerate(words)}
        given = input_of({"buffers": buffers})
        regions = ShaderMeaning(parse_document(code)).run(given, STEPS).execution.regions
        after = [array("I", regions[Binding(0, k)].data) for k in range(1, len(words))]
        assert not wanted.difference_in(after), f"kernel {seed} departs from the .cfg interpreter"
        yield f"kernel {seed}", code, [given]


def expressions() -> Iterator[Subject]:
    for seed in count():
        yield f"expressions {seed}", compiled(random_shader(seed)), DRAWN


def spent() -> float:
    """Includes the drivers' processes, which are still running."""
    children = psutil.Process().children(recursive=True)
    return cpu_seconds() + sum(sum(child.cpu_times()[:2]) for child in children)


def agreement_row(
    name: str, subjects: Iterable[Subject], seconds: float, devices: ShaderDevices
) -> tuple[object, ...]:
    counts, end = Counter[object](), spent() + seconds
    for title, code, inputs in subjects:
        counts["shaders"] += 1
        try:
            meaning = ShaderMeaning(parse_document(code))
        except UserError:
            continue
        runs = [run for each in inputs if (run := meaning.run(each, STEPS)).end is End.RETURNED]
        counts["interpreted"] += 1 if runs else 0
        departing = 0
        for k, device in enumerate(devices if runs else ()):
            found = next(
                filter(None, (departure(device, r.module, r.execution) for r in runs)), None
            )
            if found is None:
                counts[k, "agrees"] += 1
            elif not (isinstance(found, NoResult) and found.mishap is Mishap.UNFIT):
                counts[k, "departs"] += 1
                departing += 1
                print(f"{title}, on {device.title}: {found}", file=sys.stderr)
        counts["both"] += 1 if departing > 1 else 0
        if counts["shaders"] % 16 == 0 and spent() > end:
            break
    by_device = [counts[k, outcome] for k in range(2) for outcome in ("agrees", "departs")]
    return name, counts["shaders"], counts["interpreted"], *by_device, counts["both"]


def agreement(options: argparse.Namespace) -> None:
    devices, half = ShaderDevices(), options.seconds / 2
    sets = [("Generated kernels", generated(), half), ("Expressions", expressions(), half)]
    sets = sets if half else []
    if options.real:
        files = sorted(options.real.rglob("*.spv"))
        sets.append(("Real", ((str(f), f.read_bytes(), DRAWN) for f in files), float("inf")))
    titles = [
        f"{each.title.split()[0]} {what}" for each in devices for what in ("agrees", "departs")
    ]
    rows = (agreement_row(*each, devices) for each in sets)
    table(("Shaders", "Tried", "Interpreted", *titles, "Both depart"), rows)


def stale_frame() -> str:
    """Returns a shader that sets only bit 0 of one field of its frame, and later tests bit 2."""
    fields = "".join(f"uint f{k}; " for k in range(FIELDS - 1))
    lines = [f"frames[id].f{k} = id * {k + 3}u + seed;" for k in range(FIELDS - 1)]
    lines.append("frames[id].flags = (frames[id].flags & ~1u) | (seed & 1u);")
    for k in range(BRANCHES):
        own, other = (f"frames[id].f{n * k % (FIELDS - 1)}" for n in (7, 11))
        test = "(frames[id].flags & 4u) != 0u" if k == BRANCHES * 2 // 3 else f"({own} & 2u) != 0u"
        lines.append(f"if ({test}) {{ sum = sum * 3u + {other}; }} else {{ {own} += sum + {k}u; }}")
    body = "\n".join(lines)
    return f"""#version 450
        layout(local_size_x = 4) in;
        struct Frame {{ {fields}uint flags; }};
        layout(std430, binding = 0) buffer Pool {{ Frame frames[]; }};
        layout(std430, binding = 1) buffer Out {{ uint seed; uint results[]; }};
        void main() {{ uint id = gl_GlobalInvocationID.x, sum = 0u; {body} results[id] = sum; }}"""


def reductions(_: argparse.Namespace) -> None:
    particles = (PROGRAMS / "particles.comp").read_text()
    mesa = (BUILT_IN / "lavapipe-22-divergent-loop" / "reproducer" / "input.glsl").read_text()
    jobs = [
        (particles, ["reduce", "--miscompile", "spirv-opt -O {} -o -"]),
        (particles, ["reduce", "--target", "spirv-opt"]),
        (mesa, ["reduce", "--target", "vulkan", "--adapter", "llvmpipe"]),
        (stale_frame(), ["check", "--scratch", "Pool"]),
    ]
    table(("Command", "Blocks", "Instructions", "Result", "CPU seconds"), map(timed_row, jobs))


def timed_row(job: tuple[str, list[str]]) -> tuple[object, ...]:
    source, (command, *flags) = job
    with tempfile.TemporaryDirectory() as folder:
        code = compiled(source)
        Path(folder, "a.spv").write_bytes(code)
        size, started = parse_document(code).size(), cpu_seconds()
        own = ["-j", "1", "-o", "b.spv"] if command == "reduce" else ["--json"]
        words = [CFGCUT, command, "a.spv", *flags, *own]
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
        seconds = cpu_seconds() - started
        if command == "reduce":
            after = parse_document(Path(folder, "b.spv").read_bytes()).size()
            status = subprocess.run([CFGCUT, "run", "b.spv"], cwd=folder, capture_output=True)
            result = f"{after.instructions} instructions; `run` exits with {status.returncode}"
        else:
            found = json.loads(done.stdout)
            pairs = zip(found["reads"], found["stale"], strict=True)
            result = ", ".join(f"{read['field']} & {word['mask']:#x}" for read, word in pairs)
    return " ".join([command, *flags]), size.blocks, size.instructions, result, seconds


def campaigns(options: argparse.Namespace) -> None:
    seconds, undecided = 0.0, 0
    for _, (_, code, wanted) in zip(range(options.cases), kernels(), strict=False):
        launches = [Work([instance]).encoded() for instance in range(wanted.instances)]
        before, started = wanted.all_before(), time.process_time()
        try:
            assert not wanted.difference_in(dispatched(code, launches, before, 20 * wanted.steps))
        except Stop:
            undecided += 1
        seconds += time.process_time() - started
    row = (options.cases, undecided, 1000 * seconds / options.cases)
    table(("Kernels", "Left to a driver", "CPU ms for each"), [row])


def main() -> None:
    parts: dict[str, Callable[[argparse.Namespace], None]] = {
        each.__name__: each for each in (agreement, reductions, campaigns)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--real", type=Path)
    parser.add_argument("--cases", type=int, default=300)
    options = parser.parse_args()
    if options.part == "reductions":
        keep_to_one_core()
    parts[options.part](options)


if __name__ == "__main__":
    main()

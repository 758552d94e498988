"""What ten times the input costs, in each format: `show`, `convert`, and one step of `reduce`.

    python bench/formats.py [BLOCKS]

Each measurement is a fresh process, which counts processor time and peak memory only after its
imports, so that no fixed cost flatters the ratio.
"""

import gc
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import table

from cfgcut.base.limits import GC_THRESHOLD
from cfgcut.fuzz.convert import convert, render_module
from cfgcut.fuzz.generator import PROFILES, generate
from cfgcut.reducer.document import Document
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.reduction import reduce
from cfgcut.reducer.summary import summarise

SUFFIXES = (".cfg", ".ll", ".spv", ".spvasm", ".xir", ".dot")
STEPS = 6


def show(document: Document) -> object:
    return [summarise(function) for function in document.outline()]


def to_ours(document: Document) -> object:
    return convert(document, ".ll" if document.format == "cfg" else ".cfg")


def steps(document: Document) -> object:
    """The first candidates, all refused, so that each is made from the whole input."""
    return reduce(document, lambda candidate: candidate is document, max_tests=STEPS + 1)


COMMANDS: dict[str, Callable[[Document], object]] = {
    "show": show,
    "convert": to_ours,
    "reduce": steps,
}


def peak_kilobytes() -> int:
    """`ru_maxrss` starts from the parent's peak, so Linux's own figure is better."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def measure_here(command: str, path: Path, repeats: int) -> None:
    gc.set_threshold(GC_THRESHOLD)  # as in the commands
    COMMANDS[command](parse_document(render_module(generate(0, 5, "loops"), path.suffix)))
    memory, start, peaks = peak_kilobytes(), time.process_time(), []
    for _ in range(repeats):
        COMMANDS[command](parse_document(path.read_bytes()))
        peaks.append(peak_kilobytes())
    print(json.dumps([(time.process_time() - start) / repeats, (peaks[0] - memory) / 1024]))


def rows(folder: Path, blocks: int) -> Iterator[list[object]]:
    modules = [generate(1, size, mix=PROFILES["reducible"]) for size in (blocks // 10, blocks)]
    for suffix in SUFFIXES:
        paths = [folder / f"{name}{suffix}" for name in ("small", "large")]
        for path, module in zip(paths, modules, strict=True):
            path.write_bytes(render_module(module, suffix))
        sizes = [path.stat().st_size for path in paths]
        for command in COMMANDS:
            small, large = (
                json.loads(subprocess.check_output([sys.executable, __file__, command, path]))
                for path in paths
            )
            ratios = [after / max(before, 1e-3) for before, after in zip(small, large, strict=True)]
            yield [f"`{suffix}`", sizes[1] / 2**20, sizes[1] / sizes[0], command, *large, *ratios]


if __name__ == "__main__":
    if sys.argv[2:]:
        measure_here(sys.argv[1], Path(sys.argv[2]), 5 if "small" in Path(sys.argv[2]).name else 1)
    else:
        header = ["Format", "File MiB", "File ratio", "Command", "CPU seconds", "MiB"]
        with tempfile.TemporaryDirectory() as name:
            blocks = int(sys.argv[1]) if sys.argv[1:] else 5000
            table([*header, "Time ratio", "Memory ratio"], rows(Path(name), blocks))

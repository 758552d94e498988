"""Whether the interpreter of LLVM IR agrees with the host's processor.

    python bench/llvm_agreement.py [--generated 5000] [--kept DIR] [--inputs 4]

Each module is compiled by llvmlite with no optimisation. On inputs on which the interpreter finds
it defined, the machine code must then return, store, print and call the same. `--kept` names a
folder that `false_blame.py --keep` has filled; its modules for other processors are left out.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from false_blame import entry_of
from measure import cpu_seconds, table

from cfgcut.fuzz import generate, render_module
from cfgcut.reducer.execution import native
from cfgcut.reducer.execution.host.code import HostCode
from cfgcut.reducer.execution.meaning import LlvmMeaning
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.meaning.given import GivenInput
from cfgcut.reducer.meaning.interface import BadOutput
from cfgcut.reducer.meaning.report import WitnessReport
from cfgcut.reducer.meaning.runs import Agreement, Witness

OUTCOMES = ("agrees", "differs", "not judged", "not for the host")
SEEDS = 32
"""So many inputs are drawn in search of defined ones."""
STEPS, STEPS_WITHOUT_INPUTS = 20_000, 10_000_000
Module = tuple[str, bytes, str | None]
"""A name, the text and the entry."""


def generated(count: int) -> Iterator[Module]:
    for seed in range(count):
        text = render_module(generate(seed, 20), ".ll")
        yield f"seed {seed}", text.encode() if isinstance(text, str) else text, None


def kept(folder: Path) -> Iterator[Module]:
    for path in sorted(folder.glob("*.ll")):
        yield path.name, path.read_bytes(), entry_of(path)


def outcome(module: Module, inputs: int) -> tuple[str, int]:
    """Returns one of the `OUTCOMES`, and on how many inputs the two agree."""
    name, text, entry = module
    meaning = LlvmMeaning(parse_document(text, "module.ll"), entry)
    try:
        code = HostCode.of(".o", meaning, native.object_file(text.decode()))
    except (native.CannotRun, BadOutput):
        return "not for the host", 0
    source, agreed = meaning.beside(code), 0
    for seed in range(SEEDS):
        run = source.run(GivenInput(seed), STEPS_WITHOUT_INPUTS if entry == "main" else STEPS)
        found = None if source.objection(run) else code.compare(run)
        if isinstance(found, Witness):
            print(f"{name} differs:\n{WitnessReport(source, found)}", file=sys.stderr)
            return "differs", agreed
        if isinstance(found, Agreement):
            agreed += 1
        if agreed == inputs or source.takes_nothing(run):
            break
    return "agrees" if agreed else "not judged", agreed


def row_of(title: str, modules: Iterable[Module], inputs: int) -> tuple[object, ...]:
    started = cpu_seconds()
    outcomes = [outcome(module, inputs) for module in modules]
    counts = Counter(kind for kind, _ in outcomes)
    runs = sum(agreed for _, agreed in outcomes)
    return title, len(outcomes), *(counts[each] for each in OUTCOMES), runs, cpu_seconds() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generated", type=int, default=5000, metavar="PROGRAMS")
    parser.add_argument("--kept", type=Path, metavar="DIR")
    parser.add_argument("--inputs", type=int, default=4, help="that are compared for each module")
    options = parser.parse_args()
    sets = [("generated", generated(options.generated))] if options.generated else []
    if options.kept:
        sets.append((options.kept.name, kept(options.kept)))
    rows = (row_of(title, modules, options.inputs) for title, modules in sets)
    table(("Modules", "Count", *map(str.capitalize, OUTCOMES), "Runs alike", "CPU s"), rows)


if __name__ == "__main__":
    main()

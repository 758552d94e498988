"""Spoilt files for every parser: each must give a result or a clear error, and soon.

    python bench/parsers.py [INPUTS_EACH [PARSER...]]

One input in 500 has a piece repeated to fill 200 kB, and the others have a few small edits. What
is read is also used, since a parser that lets nonsense through only moves the traceback later.
"""

import os
import re
import signal
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest import mock

import parser_inputs as inputs
from measure import table
from mutation import mutate, stretch
from parser_inputs import generated, matching, samples, stripped

from cfgcut.base.errors import UserError
from cfgcut.corpus.record import parse_record, render_record
from cfgcut.fuzz.convert import convert
from cfgcut.reducer.errors import ReducerError
from cfgcut.reducer.execution.comparing import objection
from cfgcut.reducer.execution.inputs import Inputs
from cfgcut.reducer.execution.module import layout_of
from cfgcut.reducer.execution.promises import without_unchecked
from cfgcut.reducer.execution.witness import choose_entry, compare, executable
from cfgcut.reducer.formats.llvm.reader import read_module
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.intake.table import starts
from cfgcut.reducer.pipelines.opt import OptPipeline
from cfgcut.reducer.reduction import reduce
from cfgcut.reducer.summary import summarise
from cfgcut.reducer.symptoms import symptom
from cfgcut.targets.own.description import parse_description

HANG_SECONDS = 5
STRETCH_EVERY, STRETCHED_BYTES = 500, 200_000
OUTCOMES = ("read", "located error", "error with no place", "traceback", "hang")
LINE_OR_BYTE = r":\d+:\d+: |at byte \d+|\(at (line|end)|the file is empty"
IN_A_LOG = r"x\.(log|sh)|a\.(c|sh)|clang: Argument list too long"

Read = Callable[[bytes, Random], object]


class Parser(NamedTuple):
    seeds: Callable[[], list[bytes]]
    read: Read
    place: str = LINE_OR_BYTE
    """How an error must say where it is. A log or a script is judged as a whole, by its name."""


def module(suffix: str, fallback: bool = False) -> Read:
    """It is summarised, and one in ten is also converted and edited."""

    def read(data: bytes, rng: Random) -> None:
        document = parse_document(data, f"input{suffix}", fallback=fallback)
        for function in document.outline():
            summarise(function)
        if rng.random() < 0.1:
            with suppress(UserError):  # it has no function, or that form cannot hold it
                convert(document, rng.choice((".cfg", ".dot", ".xir")))
            with suppress(ReducerError):  # a debug dump is only read
                reduce(document, lambda d: d is document or rng.random() < 0.5, max_tests=6)

    return read


def execute(data: bytes, rng: Random) -> None:
    """As `--miscompile` does. The intact module is the other side, so differences are printed."""
    text = data.decode(errors="surrogateescape")
    entry = choose_entry(read_module(text, "input.ll"), None)
    program = read_module(without_unchecked(text, entry)[0], "input.ll")
    spoilt = executable(program, layout := layout_of(program))
    before = spoilt.run(entry, Inputs(rng.randrange(8)), 2_000)
    if entry == "@f" and objection(before) is None:
        str(compare(before, executable(INTACT, layout), entry))


def intake(name: str, wants_command: bool = True) -> Read:
    def read(data: bytes, rng: Random) -> None:
        Path(name).write_bytes(data)
        list(starts(Path(name), wants_command or rng.random() < 0.5, lambda _: None))

    return read


def as_text(read: Callable[[str], object]) -> Read:
    return lambda data, _: read(data.decode(errors="replace"))


INTACT = read_module(inputs.EXECUTED.decode(), "intact.ll")
PARSERS = {
    ".cfg": Parser(lambda: generated(".cfg"), module(".cfg")),
    ".cfg 2": Parser(lambda: [inputs.CFG_CALLS, inputs.CFG_CONVERGENT], module(".cfg")),
    "LLVM": Parser(
        lambda: [*map(stripped, generated(".ll")), *matching("reducer/formats/llvm/*.ll")],
        module(".ll"),
    ),
    "LLVM executor": Parser(
        lambda: [inputs.EXECUTED], execute, rf"{LINE_OR_BYTE}|the data layout's|--entry|no function"
    ),
    "SPIR-V binary": Parser(
        lambda: [*map(stripped, generated(".spv")), *samples("shader.spv")], module(".spv")
    ),
    "SPIR-V assembly": Parser(
        lambda: [*map(stripped, generated(".spvasm")), *samples("shader.spvasm")], module(".spvasm")
    ),
    "XIR interchange": Parser(
        lambda: samples("eight-block-return.interchange.xir", "constructs.interchange.xir"),
        module(".xir"),
    ),
    "XIR dumps": Parser(inputs.xir_dumps, module(".xir")),
    "DOT": Parser(lambda: generated(".dot") + samples("styles.dot", "llvm.dot"), module(".dot")),
    "source text": Parser(
        lambda: [data[:1500] for data in matching("samples/*.c")], module(".c", fallback=True)
    ),
    "logs": Parser(lambda: inputs.LOGS, intake("x.log"), IN_A_LOG),
    "pass dumps": Parser(lambda: inputs.PASS_DUMPS, intake("x.log", False), IN_A_LOG),
    "clang scripts": Parser(lambda: [inputs.CLANG_SCRIPT], intake("x.sh", False), IN_A_LOG),
    "tool output": Parser(
        lambda: matching("samples/outputs/*"), as_text(lambda text: symptom(-6, text))
    ),
    "pass pipelines": Parser(
        lambda: [inputs.PIPELINE], as_text(lambda text: OptPipeline.parse(text).text())
    ),
    "fixture TOML": Parser(
        lambda: [render_record(inputs.FIXTURE).encode()],
        lambda data, _: parse_record(data, "fixture.toml", lambda _: b""),
    ),
    "target TOML": Parser(
        lambda: [inputs.TARGET, inputs.STAGES],
        lambda data, _: parse_description(data, "target.toml"),
    ),
}


@contextmanager
def among_stubs() -> Iterator[None]:
    """In a folder with the files that the logs name. The only programs on the PATH do nothing."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in ("opt", "llc", "clang"):
            Path(name).write_text("#!/bin/sh\n")
            Path(name).chmod(0o755)
        files = {"a.ll": inputs.FUNCTION, "a.c": b"int a;", "a.sh": inputs.CLANG_SCRIPT}
        for name, data in files.items():
            Path(name).write_bytes(data)
        with mock.patch.dict(os.environ, PATH=folder):
            yield


class Hang(BaseException):
    pass


def _give_up(*_: object) -> None:
    raise Hang


def attempt(parser: Parser, data: bytes, rng: Random) -> tuple[str, str]:
    """The outcome, and for a bad one its cause."""
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        parser.read(data, rng)
    except UserError as error:
        if re.search(parser.place, str(error)):
            return "located error", ""
        return "error with no place", re.sub(r"\d+", "N", str(error))[:50]
    except (Exception, Hang) as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = [each for each in frames if "/lib/" not in each.filename][
            -1 - isinstance(error, Hang)
        ]
        outcome = "hang" if isinstance(error, Hang) else "traceback"
        return outcome, f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return "read", ""


def fuzz(name: str, count: int) -> tuple[Counter[str], dict[str, bytes]]:
    """The outcomes, and the shortest input for each distinct bad one."""
    seeds = PARSERS[name].seeds()
    outcomes: Counter[str] = Counter()
    examples: dict[str, bytes] = {}
    with among_stubs():
        for number in range(1, count + 1):
            rng = Random(number)
            if number % STRETCH_EVERY:
                data = mutate(rng.choice(seeds), rng, "binary" in name)
            else:
                data = stretch(rng.choice(seeds), rng, STRETCHED_BYTES)
            outcome, cause = attempt(PARSERS[name], data, rng)
            outcomes[outcome] += 1
            if cause:
                examples[cause] = min(data, examples.get(cause, data), key=len)
    return outcomes, examples


def main(count: int, names: list[str]) -> int:
    bad: list[str] = []

    def row(name: str) -> list[object]:
        outcomes, examples = fuzz(name, count)
        bad.extend(f"{name}: {cause}\n    {data[:2000]!r}" for cause, data in examples.items())
        return [name, count, *(outcomes[outcome] for outcome in OUTCOMES)]

    table(["Parser", "Inputs", *map(str.capitalize, OUTCOMES)], map(row, names))
    print(*bad, sep="\n", file=sys.stderr)
    return int(bool(bad))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 10_000, sys.argv[2:] or list(PARSERS)))

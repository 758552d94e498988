"""Mutated files for every parser: each must give a result or a located error, and soon.

    python bench/parsers.py [INPUTS_EACH [PARSER...]]

A file that is read is also summarised, and one in ten is then edited and converted, since a parser
that lets nonsense through only moves the traceback to a later step.
"""

import json
import re
import signal
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from random import Random

from measure import table

from cfgcut.compiler.errors import UserError
from cfgcut.corpus.fixture import Fixture, Size, Source
from cfgcut.corpus.record import parse_record, render_record
from cfgcut.fuzz.generator import generate
from cfgcut.reducer.errors import ReducerError
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.reduction import reduce
from cfgcut.reducer.summary import summarise
from cfgcut.targets.convert import convert, render_module
from cfgcut.targets.own.description import parse_description

SAMPLES = Path(__file__).parent.parent / "tests/reducer/formats/samples"
HANG_SECONDS = 5
OUTCOMES = ("read", "located error", "error with no place", "traceback", "hang")
PLACE = re.compile(r":\d+:\d+: |at byte \d+|\(at (line|end)|the file is empty")
ODD_WORDS = [
    *(b"", b"0", b"-1", b"4294967296", b"9" * 5000, b"1e9", b"0x", b"%", b"=", b";", b"#", b"//"),
    *(b'"', b'""', b"\\", b"{", b"}", b"[", b"]", b"(", b")", b"<", b",", b":", b"\n", b"\r"),
    *(b"[" * 2000, b"{" * 2000, b"\0", b"\xff", b"\xef\xbb\xbf", "é²٣\u2028".encode()),
]
TARGET = b"""version = 1
input = "ll"
command = "mycc {input} -o {output}"
validator = 'check {here}/x {output}'
output = "ll"
profiles = ["loops", "switches"]
reducible = true
timeout = 2.5
invalid_status = 3
"""
FIXTURE = Fixture(
    Source(".ll", b""),
    "llvm-o2",
    options=(("tool", "opt-19"),),
    fault="f",
    kind="crash",
    test_input="a.ll",
    diagnosis="a\nb",
    output="x",
    before=Size(9, 9),
    original=Source(".ll", b""),
    reproducer_files=(("input.ll", b""),),
    reproducer_command="opt input.ll",
)


def generated(suffix: str) -> list[bytes]:
    profiles = ("switches", "loops", "coroutines")
    return [render_module(generate(seed, 4, p), suffix) for seed, p in enumerate(profiles)]


def samples(*names: str) -> list[bytes]:
    return [(SAMPLES / name).read_bytes() for name in names]


def stripped(data: bytes) -> bytes:
    """A smaller seed puts more of the mutations on control flow."""
    document = parse_document(data)
    size = document.size()
    return reduce(
        document,
        lambda d: d.size().blocks == size.blocks and d.size().instructions > size.blocks + 6,
    ).best.render()


def dumps() -> list[bytes]:
    nested, flat = samples("structured-phi.xir", "flat.xir")
    envelope = {"schema": "luisa.xir.debug", "version": 1, "text": flat.decode()}
    return [nested, flat, json.dumps(envelope).encode()]


def module_reader(suffix: str) -> Callable[[bytes, Random], None]:
    def read(data: bytes, rng: Random) -> None:
        document = parse_document(data, f"input{suffix}")
        for function in document.outline():
            summarise(function)
        if rng.random() < 0.1:
            try:
                convert(document, rng.choice((".cfg", ".dot", ".xir")))
                reduce(document, lambda d: d is document or rng.random() < 0.5, max_tests=6)
            except ReducerError:  # it has no function, or is a form that is only read
                pass

    return read


PARSERS: dict[str, tuple[Callable[[], list[bytes]], Callable[[bytes, Random], object]]] = {
    ".cfg": (lambda: generated(".cfg"), module_reader(".cfg")),
    "LLVM": (lambda: [*map(stripped, generated(".ll"))], module_reader(".ll")),
    "SPIR-V binary": (
        lambda: [*map(stripped, generated(".spv")), *samples("shader.spv")],
        module_reader(".spv"),
    ),
    "SPIR-V assembly": (
        lambda: [*map(stripped, generated(".spvasm")), *samples("shader.spvasm")],
        module_reader(".spvasm"),
    ),
    "XIR interchange": (
        lambda: samples("eight-block-return.interchange.xir", "constructs.interchange.xir"),
        module_reader(".xir"),
    ),
    "XIR dumps": (dumps, module_reader(".xir")),
    "DOT": (lambda: generated(".dot") + samples("styles.dot", "llvm.dot"), module_reader(".dot")),
    "fixture TOML": (
        lambda: [render_record(FIXTURE).encode()],
        lambda data, _: parse_record(data, "fixture.toml", lambda _: b""),
    ),
    "target TOML": (lambda: [TARGET], lambda data, _: parse_description(data, "target.toml")),
}


def mutate(data: bytes, rng: Random, is_binary: bool) -> bytes:
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        start = rng.randrange(max(1, len(data) - 200)) & ~3
        unit = rng.choice(("byte", "word", "word", "word", "line"))
        if unit == "byte":
            window = range(start, min(start + 204, len(data)))
            pieces = [data[:start], *(data[at : at + 1] for at in window), data[window.stop :]]
        elif is_binary:
            step = 4 if unit == "word" else 12
            pieces = [data[at : at + step] for at in range(0, len(data), step)]
        else:
            pieces = re.findall(rb"[\w%.-]+\s*|\W" if unit == "word" else rb".*\n|.+", data)
        if not pieces:
            break
        at, other = rng.randrange(len(pieces)), rng.randrange(len(pieces))
        match rng.randrange(8):
            case 0:
                del pieces[at : at + rng.choice((1, 1, 2, 8))]
            case 1:
                pieces.insert(at, pieces[other])
            case 2:
                pieces[at], pieces[other] = pieces[other], pieces[at]
            case 3:
                del pieces[at:]
            case 4 if is_binary:
                word = rng.choice(
                    (rng.randrange(40), rng.randrange(6) << 16 | rng.randrange(400), -1)
                )
                pieces[at] = (word % 2**32).to_bytes(4, "little")
            case 4:
                pieces[at] = rng.choice(ODD_WORDS) + rng.choice((b"", b" "))
            case 5:
                pieces[at] = rng.randbytes(len(pieces[at]))
            case _:  # a look-alike, such as one id for another, often still parses
                shape = (len(pieces[at]), pieces[at][:1].isdigit(), pieces[at][-1:])
                alike = [p for p in pieces if (len(p), p[:1].isdigit(), p[-1:]) == shape]
                pieces[at] = rng.choice(alike)
        data = b"".join(pieces)
    return data


class Hang(BaseException):
    pass


def _give_up(*_: object) -> None:
    raise Hang


def fuzz(name: str, count: int) -> tuple[Counter[str], dict[str, bytes]]:
    """The outcomes, and the shortest input for each distinct bad one."""
    make_seeds, read = PARSERS[name]
    seeds = make_seeds()
    outcomes: Counter[str] = Counter()
    examples: dict[str, bytes] = {}
    signal.signal(signal.SIGVTALRM, _give_up)
    for index in range(count):
        rng = Random(index)
        data = mutate(rng.choice(seeds), rng, "binary" in name)
        outcome, cause = "read", ""
        signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
        try:
            read(data, rng)
        except (UserError, ReducerError) as error:
            outcome = "located error" if PLACE.search(str(error)) else "error with no place"
            cause = "" if outcome == "located error" else re.sub(r"\d+", "N", str(error))[:50]
        except (Exception, Hang) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1 - isinstance(error, Hang)]
            outcome = "hang" if isinstance(error, Hang) else "traceback"
            cause = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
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
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 100_000, sys.argv[2:] or list(PARSERS)))

"""A compiler as the reducer's test: does it change what the module computes?

The input is run on many seeds to find the ones that show a difference. Each candidate is then run
on those and on a fixed few more, so the answer depends on the candidate alone.
"""

import re
import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from ...base.process import Run
from ...base.programs import limited
from ...base.text import counted, encode
from ..document import Document
from ..errors import DoesNotFail, FormatError, ReducerError
from ..execution.comparing import Strength, objection
from ..execution.driver import driver
from ..execution.inputs import Inputs
from ..execution.machine import End, Executable, Machine
from ..execution.module import layout_of
from ..execution.narrowing import narrowed
from ..execution.observing import observed
from ..execution.promises import without_unchecked
from ..execution.witness import Witness, choose_entry, compare, executable
from ..formats import llvm
from ..formats.llvm.bitcode import other_form
from ..formats.llvm.reader import read_module
from ..formats.llvm.syntax import unmask
from ..formats.ssa.model import Program
from ..formats.table import parse_document
from ..symptoms import symptom
from .command import Command
from .judge import CommandJudge
from .tools import Invocation

_MOST_SEEDS, _FEWEST_SEEDS, _KEPT_WITNESSES = 4096, 32, 6
# Each of these counts the instructions that are executed.
_SEARCH_STEPS, _FIRST_LIMITS = 12_000_000, (200_000, 10_000_000)
_CANDIDATE_STEPS, _SPARE_STEPS = 40_000, 2_000
_MOST_ENDLESS = 3
_SMALL_ENOUGH, _WORTH_NARROWING = 4, 100  # blocks
_COMPARED = re.compile(r"(?:icmp .*, |^[ \t]+i\d+ )(-?\d{2,100})\b", re.MULTILINE)
_SIGNATURES = {
    Strength.VALUE: "computes something else",
    Strength.ENDLESS: "no longer ends",
    Strength.UNDEFINED: "gives poison or has undefined behaviour",
}


class Miscompile(CommandJudge):
    """The command prints the compiled module, as text or as bitcode."""

    def __init__(
        self,
        command: Command,
        entry: str | None = None,
        timeout: float | None = None,
        notify: Callable[[str], None] = lambda message: None,
    ) -> None:
        super().__init__(command, timeout, notify)
        self._wanted = entry

    def start(self, document: Document, retries: int = 0, saved: bytes | None = None) -> Document:
        if document.format not in ("ll", "bc"):
            kind = "in no known format" if document.format == "lines" else f".{document.format}"
            raise ReducerError(f"--miscompile runs LLVM IR, and this is {kind}; try --target")
        text = _text_of(document)
        self._entry = choose_entry(read_module(text, "<input>"), self._wanted)
        self._constants = sorted(set(map(int, _COMPARED.findall(text))))
        promises, plain = without_unchecked(text, self._entry)[1], self.prepared(document)
        found, verdict = self._search(plain)
        if not found and promises and self._search(document)[0]:
            raise ReducerError(
                "the results differ only while the module makes promises that cfgcut cannot "
                f"check, so the fault may be the module's: {', '.join(promises)}"
            )
        if not found:
            raise verdict
        if promises:
            self._notify(f"the difference needs none of these, so they go: {', '.join(promises)}")
        self.signature = f"{unmask(self._entry)} {_SIGNATURES[self._strength]}"
        self.hangs = self._strength is Strength.ENDLESS
        self._settle()
        return plain

    def prepared(self, document: Document) -> Document:
        text = _text_of(document)
        if (plain := without_unchecked(text, self._entry)[0]) == text:
            return document
        return _in_form_of(document, encode(plain))

    def narrowed(self, document: Document) -> Iterator[Document]:
        """To what one failing input enters, or else to what all the tested inputs do."""
        if document.size().blocks < _WORTH_NARROWING or not (program := _program_of(document)):
            return
        runs = self._defined_runs(executable(program, layout_of(program)))
        failing = sorted((r for r in runs if r.inputs.seed in self._seeds), key=lambda r: r.steps)
        document = _in_form_of(document, encode(_text_of(document)))  # labelled as `program` is
        for chosen in (*([run] for run in failing), runs):
            yield from narrowed(document, chosen)

    def enlarged(self, document: Document) -> Iterator[Document]:
        if document.size().blocks > _SMALL_ENOUGH and (program := _program_of(document)):
            for marks_blocks in (False, True):
                if (text := observed(program, marks_blocks)) != document.render():
                    yield _in_form_of(document, text)

    def fails(self, words: Sequence[str], document: Document, exact: bool = False) -> bool:
        return self.witness(document, words, exact) is not None

    def witness(
        self, document: Document, words: Sequence[str] = (), exact: bool = True
    ) -> Witness | None:
        program = _program_of(document)
        if program is None or all(each.name != self._entry for each in program.functions):
            return None
        layout = layout_of(program)
        if not (runs := self._defined_runs(executable(program, layout))):
            return None
        run = self.command.run(document.render(), self.timeout, words, merged=False)
        if not run.ok and not run.timed_out:
            run.refuse_trouble(f"`{self.command.text}`")
            if not words or words is self.command.words:
                self.on_other(document, symptom(run.status, run.messages))
        if (compiled := self._compiled(run)) is None:
            return None
        if layout_of(compiled) != layout:  # which the compiler may take from the target
            runs = self._defined_runs(executable(program, layout := layout_of(compiled)))
        target = executable(compiled, layout)
        is_hasty = self.hangs and not exact
        found = (compare(before, target, self._entry, is_hasty) for before in runs)
        witnesses = (each for each in found if isinstance(each, Witness))
        return next((w for w in witnesses if w.difference.strength >= self._strength), None)

    def identity(self) -> str:
        about = (self.command.words, self.also, self.command.here, self.signature, self._seeds)
        return repr((about, sorted(self._stamps)))

    def facts(self, document: Document) -> dict[str, Any]:
        words = ["cfgcut", "reduce", "--miscompile", self.command.text_for_any_folder, "-o", "-"]
        words.append(f"--entry={unmask(self._entry)}")
        witness = self.witness(document)
        facts = {"kind": "wrong-result", "signature": self.signature, "test": shlex.join(words)}
        facts |= {"test_input": self.command.file_name, "diagnosis": str(witness or "")}
        return facts | (self._reproducer(document, witness) if witness else {})

    def _reproducer(self, document: Document, witness: Witness) -> dict[str, Any]:
        """Only one that has been seen to pass on the source, and to fail on what is compiled."""
        opt = Invocation.of(self.command)
        lli = opt.sibling("lli") if opt and opt.tool == "opt" else None
        if not (opt and lli and (main := driver(witness))):
            return {}
        compiled = self.command.run(document.render(), self.timeout, merged=False).output
        runner = [lli, "-O0", "-extra-module={}", "-"]
        runs = [
            self.command.run(each, 10, runner, given=main) for each in (document.render(), compiled)
        ]
        if not runs[0].ok or runs[1].ok:
            return {}
        name = f"input.{document.format}"
        compile_ = opt.for_any_folder().without("o").adding("-S", "-o", "output.ll").naming(name)
        run = limited(shlex.join([lli, "-O0", "-extra-module=output.ll", "main.ll"]), 10)
        return {
            "target_version": opt.version(),
            "reproducer_files": ((name, document.render()), ("main.ll", main)),
            "reproducer_command": f"{shlex.join(compile_)} && {run}",
        }

    def _run(self, source: Executable, seed: int, limit: int) -> Machine:
        return source.run(self._entry, Inputs(seed, self._constants), limit)

    def _defined_runs(self, source: Executable) -> list[Machine]:
        """None, if the candidate goes wrong in a way that the input did on no seed."""
        runs, steps, endless = [], 0, 0
        others = (seed for seed in range(2 * _FEWEST_SEEDS) if seed not in self._seeds)
        for seed in chain(self._seeds, others):
            if seed not in self._seeds and (steps > _CANDIDATE_STEPS or endless >= _MOST_ENDLESS):
                break
            run = self._run(source, seed, self._limit)
            steps, endless = steps + run.steps, endless + (run.end is End.RUNNING)
            if objection(run) is None:
                runs.append(run)
            elif _flaw(run) not in self._flaws:
                return []
        return sorted(runs, key=lambda run: run.inputs.seed % 4 > 0)  # small numbers read best

    def _search(self, document: Document) -> tuple[list[Witness], ReducerError]:
        """The strongest witnesses, and what to say if there are none."""
        compiled = self._first_compiled(document)
        source = executable(read_module(_text_of(document), "<input>"), layout_of(compiled))
        target = executable(compiled, layout_of(compiled))
        found, same, skipped = list[Witness](), 0, Counter[str]()
        self._flaws, longest = {End.UNSURE, End.UNSUPPORTED}, 0
        for before, after in self._trials(source, target, found):
            if after is None:
                self._flaws.add(_flaw(before))
                skipped[_why(before, "the module")] += 1
                continue
            longest = max(longest, before.steps)
            if isinstance(after, Witness):
                found.append(after)
            elif after.end in (End.UNSURE, End.UNSUPPORTED):
                skipped[_why(after, "the compiled module")] += 1
            else:
                same += 1
        self._strength = max((each.difference.strength for each in found), default=Strength.VALUE)
        found = [each for each in found if each.difference.strength is self._strength]
        found = sorted(found, key=lambda each: each.before.steps)[:_KEPT_WITNESSES]
        self._seeds = [each.before.inputs.seed for each in found]
        self._limit = 2 * longest + _SPARE_STEPS
        reasons = "".join(f"\n  on {count:,}, {why}" for why, count in skipped.most_common(3))
        name, tried = unmask(self._entry), counted(same + skipped.total(), "input")
        if not same:
            return found, ReducerError(
                f"--miscompile cannot judge {name} on any of {tried}:{reasons}"
            )
        rest = f"; {skipped.total():,} more could not be judged:{reasons}" * bool(skipped)
        said = f"{name} does the same after it on {counted(same, 'input')}{rest}"
        return found, DoesNotFail(f"the input does not fail `{self.command.text}`: {said}")

    def _trials(
        self, source: Executable, target: Executable, found: list[Witness]
    ) -> Iterator[tuple[Machine, Witness | Machine | None]]:
        """A source's run, and what came of comparing it, until enough is `found` or spent."""
        limit, spent = _FIRST_LIMITS[0], 0
        first = (self._run(source, seed, limit) for seed in range(4))
        if all(run.end is End.RUNNING for run in first):
            limit = _FIRST_LIMITS[1]
        for seed in range(_MOST_SEEDS):
            before = self._run(source, seed, limit)
            after = None if objection(before) else compare(before, target, self._entry)
            yield before, after
            spent += (
                before.steps
                + (after.after if isinstance(after, Witness) else after or before).steps
            )
            strong = sum(each.difference.strength is Strength.VALUE for each in found)
            is_enough = strong >= _KEPT_WITNESSES and seed >= _FEWEST_SEEDS
            takes_nothing = not (before.arguments or before.calls or before.inputs.read)
            will_do = any(each.difference.strength >= Strength.ENDLESS for each in found)
            if is_enough or takes_nothing or spent > _SEARCH_STEPS // (4 if will_do else 1):
                return

    def _first_compiled(self, document: Document) -> Program:
        runs = []
        for way in self.command.ways:
            self.runs, started = self.runs + 1, time.monotonic()
            runs.append(self.command.run(document.render(), self.timeout, way, merged=False))
            self._slowest = max(self._slowest, time.monotonic() - started)
            if compiled := self._compiled(runs[-1]):
                self.command.words = way
                return compiled
        name, run = f"`{self.command.text}`", runs[0]
        if not run.ok:
            run.refuse_trouble(name)
            what = "runs out of time" if run.timed_out else f"fails: {symptom(run.status, run.log)}"
            raise ReducerError(f"{name} {what}; to reduce that, give it as --run")
        if not run.output.strip():
            raise ReducerError(f"{name} prints nothing; it must print the module, as `opt -S` does")
        try:
            kind = parse_document(run.output, "its output").format
        except FormatError as error:
            raise ReducerError(f"{name} must print LLVM IR: {error}") from None
        if kind not in ("ll", "bc"):
            raise ReducerError(f"{name} must print LLVM IR, and prints .{kind}")
        raise ReducerError(f"{name} prints a module that defines no {unmask(self._entry)}")

    def _compiled(self, run: Run) -> Program | None:
        if not run.ok or not run.output.strip():
            return None
        try:
            if run.output.startswith(llvm.MAGIC):
                program = _program_of(parse_document(run.output, "output.bc"))
            else:
                program = read_module(run.output.decode(errors="surrogateescape"), "output.ll")
        except FormatError:
            return None
        defines = program and any(each.name == self._entry for each in program.functions)
        return program if defines else None


def _text_of(document: Document) -> str:
    return (other_form(document, ".ll") or document.render()).decode(errors="surrogateescape")


def _in_form_of(document: Document, text: bytes) -> Document:
    edited = parse_document(text, "input.ll")
    bitcode = other_form(edited, f".{document.format}")
    return parse_document(bitcode, "input.bc") if bitcode else edited


def _program_of(document: Document) -> Program | None:
    """Read again from its text, so that what is judged is what the compiler is given."""
    try:
        return read_module(_text_of(document), "candidate.ll")
    except FormatError:
        return None


def _flaw(run: Machine) -> End:
    return End.UNDEFINED if run.end in (End.RETURNED, End.EXITED) else run.end


def _why(run: Machine, subject: str) -> str:
    place = f" (in {run.place})" * bool(run.place and run.end is not End.RUNNING)
    if run.end is End.UNSUPPORTED:
        return f"cfgcut cannot execute {run.cause}{place}"
    return f"{subject} {objection(run)}{place}"

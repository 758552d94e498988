"""A compiler as the reducer's test: does it change what the module computes?

The input is run on many seeds to find the ones that show a difference. Each candidate is then run
on those and on a fixed few more, so the answer depends on the candidate alone. Each difference must
pass the quick control runs, and that of the input and of the result must pass them all.
"""

import re
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from ...base.process import Run
from ...base.text import encode
from ..document import Document
from ..errors import DoesNotFail, FormatError, ReducerError
from ..execution import renaming
from ..execution.comparing import Strength, objection
from ..execution.controls import Controls
from ..execution.inputs import Inputs
from ..execution.machine import End, Executable, Machine
from ..execution.module import layout_of
from ..execution.narrowing import narrowed
from ..execution.observing import observed
from ..execution.promises import with_external_entry, without_unchecked
from ..execution.search import FEWEST_SEEDS, Effort, Search, flaw_of
from ..execution.witness import Witness, choose_entry, compare, executable, listed
from ..formats import llvm
from ..formats.llvm.bitcode import BitcodeDocument, other_form
from ..formats.llvm.reader import read_module
from ..formats.llvm.syntax import unmask
from ..formats.ssa.model import Program
from ..formats.table import parse_document
from ..symptoms import symptom
from .command import Command
from .judge import CommandJudge
from .recorded import JudgeOption, RecordedJudge
from .replaying import reproducer
from .tools import tool_named

_CANDIDATE_STEPS = 40_000
"""A candidate is run on more seeds than the witnesses' until it has executed so many steps."""
_MOST_ENDLESS = 3
_MOST_CONTROLLED = 3
"""A candidate whose first few witnesses fail their controls is unlikely to have a better one."""
_SMALL_ENOUGH, _WORTH_NARROWING = 4, 100  # blocks
_COMPARED = re.compile(r"(?:icmp .*, |^[ \t]+i\d+ )(-?\d{2,100})\b", re.MULTILINE)
_SIGNATURES = {
    Strength.VALUE: "computes something else",
    Strength.ENDLESS: "no longer ends",
    Strength.UNDEFINED: "gives poison or has undefined behaviour",
}


class Miscompile(CommandJudge):
    """The command prints the compiled module, as text or as bitcode."""

    defers_checks = True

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
        chosen = self._to_reduce(document)
        self.signature = f"{unmask(self._entry)} {_SIGNATURES[self._strength]}"
        self.hangs = self._strength is Strength.ENDLESS
        self._settle()
        return chosen

    def _to_reduce(self, document: Document) -> Document:
        """Gives the form of the input for which the compiler is to blame, or raises the verdict.

        "Does the same" is said of the module as it was given. Blame is laid only for the module
        without its unchecked promises.
        """
        text = _text_of(document)
        plain_text, promises = without_unchecked(text, self._entry)
        plain, gone = _with_text(document, plain_text), ", ".join(promises)
        if not promises:
            search = self._search(plain, Effort.FULL)
            if chosen := self._blamed_form(plain, search):
                return chosen
            raise self._verdict(search)
        whole = _with_text(document, with_external_entry(text, self._entry))
        given = self._search(whole, Effort.FIRST_WITNESS)
        if given.is_thorough:
            raise self._verdict(given)
        try:
            search = self._search(plain, Effort.FULL if given.witnesses else Effort.SECOND_LOOK)
        except ReducerError as error:
            raise ReducerError(f"without the module's promises ({gone}), {error}") from None
        if chosen := self._blamed_form(plain, search):
            self._notify(f"the difference needs none of these, so they go: {gone}")
            return chosen
        if given.witnesses:
            raise _undecided(
                "the results differ only while the module makes promises that cfgcut cannot "
                f"check, so the fault may be the module's: {gone}\n{given.witnesses[0]}"
            )
        raise self._verdict(given)

    def _blamed_form(self, document: Document, search: Search) -> Document | None:
        """Gives the document to reduce. None if nothing differs; raises if what does is in doubt.

        What a compiler rightly does to a function that it knows may hide a real difference, so
        the module is then searched again with all its declared functions renamed.
        """
        doubt = self._adopt(document, search)
        if search.witnesses and not doubt:
            return document
        declared = search.source.module.declarations
        names = [name for name in declared if name and renaming.may_be_known(name)]
        if names and (doubt or search.known_functions):
            text = renaming.renamed(_text_of(document), renaming.new_names(names)[0])
            hidden = _with_text(document, text)
            again = self._search(hidden, Effort.FULL if doubt else Effort.SECOND_LOOK)
            if again.witnesses and not self._adopt(hidden, again):
                shown = listed([*map(unmask, names)])
                self._notify(f"the compiler may know these, so they are renamed: {shown}")
                return hidden
        if doubt:
            raise _undecided(doubt)
        return None

    def _adopt(self, document: Document, search: Search) -> str | None:
        """Takes a search's witnesses as those that candidates are tried on, if one of them passes
        the control runs. If none does, returns what stands against the first."""
        doubt = None
        for place, witness in enumerate(search.witnesses):
            controlled = self._controls(document).run(witness)
            if controlled.objection:
                doubt = doubt or f"{controlled.objection}\n{witness}"
                continue
            self._seeds = [each.before.inputs.seed for each in search.witnesses[place:]]
            self._strength, self._limit = witness.difference.strength, search.step_limit
            self._flaws, self._runs_natively = search.flaws, not controlled.not_native
            if controlled.not_native:
                self._notify(f"the difference is not confirmed natively: {controlled.not_native}")
            return None
        return doubt

    def _verdict(self, search: Search) -> ReducerError:
        """The verdict on a search that found no witness."""
        if shortfall := search.shortfall():
            return ReducerError(f"--miscompile {shortfall}")
        return DoesNotFail(f"the input does not fail `{self.command.text}`: {search.agreement()}")

    def prepared(self, document: Document) -> Document:
        return _with_text(document, without_unchecked(_text_of(document), self._entry)[0])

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
        strong = (each for each in witnesses if each.difference.strength >= self._strength)
        controls = self._controls(document, words)
        # A session confirms what it accepts with an exact call, but the search for a guilty pass,
        # which tries other commands, does not.
        is_final = exact or words is not self.command.words

        def passes(witness: Witness) -> bool:
            if not is_final:
                return not controls.quick_objection(witness)
            controlled = controls.run(witness)
            # A candidate must not escape the native run by ceasing to be fit for one.
            return not (controlled.objection or (controlled.not_native and self._runs_natively))

        return next(filter(passes, islice(strong, _MOST_CONTROLLED)), None)

    def identity(self) -> str:
        about = (self.command.words, self.also, self.command.here, self.signature, self._seeds)
        # The last word keeps out the answers of a version that made no control runs.
        return repr((about, sorted(self._stamps), "controlled"))

    def facts(self, document: Document) -> dict[str, Any]:
        words = ["cfgcut", "reduce", "--miscompile", self.command.text_for_any_folder, "-o", "-"]
        words.append(f"--entry={unmask(self._entry)}")
        witness = self.witness(document)
        command, entry = self.command.text_for_any_folder, unmask(self._entry)
        judge = RecordedJudge(JudgeOption.MISCOMPILE, command, entry=entry, here=self.command.here)
        facts: dict[str, Any] = {"kind": "wrong-result", "signature": self.signature}
        facts |= {"test": shlex.join(words), "judge": judge}
        facts |= {"test_input": self.command.file_name, "diagnosis": str(witness or "")}
        return facts | (
            reproducer(self.command, self.timeout, document, witness) if witness else {}
        )

    def _controls(self, document: Document, words: Sequence[str] = ()) -> Controls:
        return Controls(partial(self._compile, document, words), self._reprint)

    def _compile(self, like: Document, words: Sequence[str], text: str) -> str | None:
        """Runs the compiler on a module, which it is given in the format of `like`."""
        data = encode(text) if like.format == "ll" else _in_form_of(like, encode(text)).render()
        run = self.command.run(data, self.timeout, words, merged=False)
        if not run.ok and not run.timed_out:
            run.refuse_trouble(f"`{self.command.text}`")
        return _printed(run)

    def _reprint(self, text: str) -> str | None:
        """Runs the `opt` that the command names, if it names one, with no pass."""
        opt = next((path for path in self.files if tool_named(path.name) == "opt"), None)
        if opt is None:
            return None
        words = [str(opt), "-S", "{}"]
        return _printed(self.command.run(encode(text), self.timeout, words, merged=False))

    def _run(self, source: Executable, seed: int, limit: int) -> Machine:
        return source.run(self._entry, Inputs(seed, self._constants), limit)

    def _defined_runs(self, source: Executable) -> list[Machine]:
        """None, if the candidate goes wrong in a way that the input did on no seed."""
        runs, steps, endless = [], 0, 0
        others = (seed for seed in range(2 * FEWEST_SEEDS) if seed not in self._seeds)
        for seed in chain(self._seeds, others):
            if seed not in self._seeds and (steps > _CANDIDATE_STEPS or endless >= _MOST_ENDLESS):
                break
            run = self._run(source, seed, self._limit)
            steps, endless = steps + run.steps, endless + (run.end is End.RUNNING)
            if objection(run) is None:
                runs.append(run)
            elif flaw_of(run) not in self._flaws:
                return []
        return sorted(runs, key=lambda run: run.inputs.seed % 4 > 0)  # small numbers read best

    def _search(self, document: Document, effort: Effort) -> Search:
        compiled = self._first_compiled(document)
        source = executable(read_module(_text_of(document), "<input>"), layout_of(compiled))
        target = executable(compiled, layout_of(compiled))
        return Search(source, target, self._entry, self._constants, effort)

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
        text = _printed(run)
        try:
            program = read_module(text, "output.ll") if text else None
        except FormatError:
            return None
        defines = program and any(each.name == self._entry for each in program.functions)
        return program if defines else None


def _undecided(doubt: str) -> ReducerError:
    return ReducerError(f"--miscompile cannot tell whether the compiler is wrong: {doubt}")


def _printed(run: Run) -> str | None:
    """The text of the module that a command printed, as text or as bitcode."""
    if not run.ok or not run.output.strip():
        return None
    if not run.output.startswith(llvm.MAGIC):
        return run.output.decode(errors="surrogateescape")
    try:
        return _text_of(parse_document(run.output, "output.bc"))
    except FormatError:
        return None


def _with_text(document: Document, text: str) -> Document:
    """A document of the same format with this text; the document itself if it has that text."""
    return document if text == _text_of(document) else _in_form_of(document, encode(text))


def _text_of(document: Document) -> str:
    return (other_form(document, ".ll") or document.render()).decode(errors="surrogateescape")


def _in_form_of(document: Document, text: bytes) -> Document:
    if isinstance(document, BitcodeDocument):
        return document.with_text(text)
    return parse_document(text, "input.ll")


def _program_of(document: Document) -> Program | None:
    """Read again from its text, so that what is judged is what the compiler is given."""
    try:
        return read_module(_text_of(document), "candidate.ll")
    except FormatError:
        return None

"""LLVM IR's side of `Meaning`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Self

from ...base.text import counted, encode
from ..document import Document
from ..errors import FormatError, ReducerError
from ..formats.llvm.reader import read_module
from ..formats.llvm.syntax import unmask
from ..meaning.given import GivenInput
from ..meaning.interface import Compiled, Compiler, Controlled, FirstRead, Meaning, Omission
from ..meaning.runs import Account, Compared, Witness
from . import buffers, library, renaming
from .comparing import objection
from .controls import Controls
from .documents import in_form_of, printed_text, text_of, with_text
from .given import GivenInputs, StopAtRead, fitted_to
from .machine import Executable, Machine
from .machine_code import MachineCode
from .module import layout_of
from .observing import observed
from .promises import with_external_entry, without_unchecked
from .stand_ins import may_write_untraced
from .witness import account, choose_entry, compare, executable, typed_arguments

_COMPARED = re.compile(r"(?:icmp .*, |^[ \t]+i\d+ )(-?\d{2,100})\b", re.MULTILINE)


class LlvmMeaning(Meaning[Machine]):
    """One function of a module of LLVM IR, as text or as bitcode."""

    language = "LLVM IR"

    def __init__(self, document: Document, entry: str | None = None) -> None:
        self._load(document)
        self.symbol = choose_entry(self.program, entry)
        """The entry's name as the reader has it."""
        self.entry = unmask(self.symbol)
        self._constants = sorted(set(map(int, _COMPARED.findall(self._text))))

    def _load(self, document: Document) -> None:
        """Reads the document again from its text, which is what a compiler gets."""
        self.document, self._text = document, text_of(document)
        self.program = read_module(self._text, "<input>")
        self.layout = layout_of(self.program)

    @cached_property
    def executable(self) -> Executable:
        return executable(self.program, self.layout)

    def _copy(self) -> Self:
        other = copy(self)
        vars(other).pop("executable", None)
        return other

    def of(self, document: Document) -> Self | None:
        other = self._copy()
        try:
            other._load(document)
        except FormatError:
            return None
        return other if any(f.name == self.symbol for f in other.program.functions) else None

    def run(self, given: GivenInput, limit: int) -> Machine:
        return self.executable.run(self.symbol, GivenInputs(given, self._constants), limit)

    def compare(self, before: Machine, is_hasty: bool = False) -> Compared[Machine]:
        return compare(before, self.executable, self.symbol, is_hasty)

    def objection(self, run: Machine) -> str | None:
        return objection(run)

    def account(self, run: Machine) -> Account:
        return account(run, self.symbol)

    def input_of(self, run: Machine) -> GivenInput:
        return _inputs_of(run).spelled_out(typed_arguments(run, self.symbol))

    def takes_nothing(self, run: Machine) -> bool:
        return run.inputs.are_none

    def checked(self, given: GivenInput) -> GivenInput:
        module = self.executable.module
        parameters = module.functions[self.symbol].parameters
        if len(given.arguments) > len(parameters):
            takes = counted(len(parameters), "argument")
            raise ReducerError(f"{self.entry} takes {takes}, not {len(given.arguments)}")
        for place, (value, parameter) in enumerate(zip(given.arguments, parameters, strict=False)):
            if value is not None and fitted_to(value, module.types[parameter.type]) is None:
                type_ = unmask(parameter.type or "")
                raise ReducerError(f"argument {place + 1} of {self.entry} is {type_}, not {value}")
        return super().checked(given)

    def buffer(self, name: str) -> str:
        return buffers.find(self.executable.module, self.symbol, name)

    def words_read(self, run: Machine, buffer: str) -> Mapping[int, int]:
        return _inputs_of(run).words(buffer)

    def rerun(self, before: Machine, buffer: str, words: Mapping[int, int]) -> Compared[Machine]:
        inputs = _inputs_of(before).with_words(buffer, words)
        return buffers.rerun(before, self.executable, self.symbol, inputs, buffer)

    def first_read(self, run: Machine, buffer: str, offset: int) -> FirstRead:
        inputs = StopAtRead(run.given, self._constants, buffer, offset)
        stopped = self.executable.run(self.symbol, inputs, run.steps)
        field = buffers.field_at(self.executable.module, self.symbol, buffer, offset)
        return FirstRead(field, stopped.place)

    def control(
        self,
        witness: Witness[Machine],
        compiled: Compiled[Machine],
        compiler: Compiler,
        is_quick: bool,
    ) -> Controlled:
        if isinstance(compiled, MachineCode):
            return Controlled(
                compiled.objection(witness, partial(self._output, compiler), is_quick)
            )
        controls = Controls(partial(self._compile, compiler), partial(_reprint, compiler))
        if is_quick:
            return Controlled(controls.quick_objection(witness))
        return controls.run(witness)

    def _output(self, compiler: Compiler, text: str) -> bytes | None:
        """Runs the compiler on a module, which it is given in the format of this one."""
        return compiler.output(in_form_of(self.document, encode(text)))

    def _compile(self, compiler: Compiler, text: str) -> str | None:
        return printed_text(self._output(compiler, text))

    def omissions(self, run: Machine) -> Iterator[Omission]:
        module = run.module
        for name in sorted(run.called & module.declarations.keys()):
            is_opaque = not (name.startswith("@llvm.") or library.has(name))
            if is_opaque and may_write_untraced(module.signature(name).after):
                what = f"the calls to {unmask(name)}, which a compiler may merge or drop"
                yield Omission(what, is_promised=True)
        yield from map(Omission, _unwatched(run))

    def beside(self, compiled: Compiled[Machine]) -> Self:
        if not isinstance(compiled, LlvmMeaning | MachineCode) or compiled.layout == self.layout:
            return self
        other = self._copy()
        other.layout = compiled.layout
        return other

    def without_promises(self) -> tuple[Document, Sequence[str]]:
        text, promises = without_unchecked(self._text, self.symbol)
        return with_text(self.document, text), promises

    def with_promises(self) -> Document:
        return with_text(self.document, with_external_entry(self._text, self.symbol))

    def without_known_names(self) -> tuple[Document, Sequence[str]]:
        declared = self.executable.module.declarations
        names = [name for name in declared if name and renaming.may_be_known(name)]
        if not names:
            return self.document, ()
        text = renaming.renamed(self._text, renaming.new_names(names)[0])
        return with_text(self.document, text), [*map(unmask, names)]

    def labelled(self) -> Document:
        return in_form_of(self.document, encode(self._text))

    def observed(self) -> Iterable[Document]:
        for marks_blocks in (False, True):
            if (text := observed(self.program, marks_blocks)) != self.document.render():
                yield in_form_of(self.document, text)


def _inputs_of(run: Machine) -> GivenInputs:
    assert isinstance(run.inputs, GivenInputs), "`LlvmMeaning.run` makes every run with these"
    return run.inputs


def _reprint(compiler: Compiler, text: str) -> str | None:
    """Runs the `opt` that the command names, if it names one, with no pass."""
    from ...base.process import sandbox
    from ..formats.llvm.library import SECONDS
    from ..running.tools import tool_named

    opt = next((path for path in compiler.files if tool_named(path.name) == "opt"), None)
    if opt is None:
        return None
    with sandbox() as box:
        run = box.run([str(opt), "-S"], encode(text), SECONDS, merged=False)
    return printed_text(run.output if run.ok else None)


def _unwatched(run: Machine) -> list[str]:
    """Names the effects of a run that could show a miscompilation, and that are not compared."""
    found = []
    if run.heap:
        found.append("what is left in memory from `malloc` and `new`")
    if any(r.name.startswith("@") and not r.is_visible for r in run.memory.written):
        found.append("what is left in internal variables and workgroup memory")
    if run.barriers:
        found.append("what other threads see at a barrier, since one thread runs")
    if run.volatile_accesses:
        found.append("the order of volatile accesses")
    if run.inputs.buffers > 1:
        found.append("inputs in which two pointers lead to the same buffer")
    return found

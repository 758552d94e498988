"""LLVM IR's side of `Meaning`."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Self

from ...base.errors import MissingTool
from ...base.text import counted, encode
from ..document import Document
from ..errors import FormatError, ReducerError
from ..formats.llvm.reader import read_module
from ..formats.llvm.syntax import unmask
from ..meaning.given import GivenInput
from ..meaning.interface import (
    BadOutput,
    Compiled,
    Compiler,
    Controlled,
    FirstRead,
    Meaning,
    Omission,
)
from ..meaning.runs import Account, Agreement, Compared, Doubt, End, Witness
from . import buffers, library, native, renaming, splitting
from .comparing import objection
from .controls import Controls
from .coroutines import has_unsplit
from .documents import in_form_of, printed_text, text_of, with_text
from .given import GivenInputs, StopAtRead, fitted_to
from .guide import guide_of
from .host.code import HostCode
from .machine import Executable, Machine
from .machine_code import MachineCode
from .module import layout_of
from .observing import observed
from .promises import with_external_entry, with_own_definitions, without_unchecked
from .stand_ins import may_write_untraced
from .values import WORKGROUP_SPACE, Pointer
from .witness import account, choose_entry, compare, executable, typed_arguments

_MAIN, _FORMER_MAIN = "@main", "@former.main"
"""A reduction gives `main` no parameters, so it needs a loop or a variable to keep a value from
being folded. Under another name, a parameter will do."""
_FEW_BLOCKS, _FEW_INSTRUCTIONS = 4, 3
"""A result that is no larger than this is not worth a second reduction."""


class LlvmMeaning(Meaning[Machine]):
    """One function of a module of LLVM IR, as text or as bitcode."""

    language = "LLVM IR"
    _is_beside_code = False
    """Whether it is compared with machine code, of which less can be seen."""
    _was_split = False
    """Whether it is a compiler's output whose coroutines cfgcut has had split."""

    def __init__(self, document: Document, entry: str | None = None) -> None:
        self._load(document)
        self.symbol = choose_entry(self.program, entry)
        """The entry's name as the reader has it."""
        self.entry = unmask(self.symbol)
        self._guide = guide_of(self._text)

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
        for cached in ("executable", "_on_host"):
            vars(other).pop(cached, None)
        return other

    def of(self, document: Document) -> Self | None:
        other = self._copy()
        try:
            other._load(document)
        except FormatError:
            return None
        defined = {function.name for function in other.program.functions}
        if self.symbol == _MAIN and _MAIN not in defined:
            other.symbol = other.entry = _FORMER_MAIN
        return other if other.symbol in defined else None

    def run(self, given: GivenInput, limit: int) -> Machine:
        return self.executable.run(self.symbol, GivenInputs(given, self._guide), limit)

    def compare(self, before: Machine, is_hasty: bool = False) -> Compared[Machine]:
        """What the interpreter cannot execute in a compiled module, the host may."""
        found = compare(before, self.executable, self.symbol, is_hasty)
        if isinstance(found, Doubt) and found.after.end is End.UNSUPPORTED and self._on_host:
            return self._on_host.compare(before, is_hasty)
        return found

    @cached_property
    def _on_host(self) -> HostCode | None:
        try:
            code = native.object_file(self._text)
            return HostCode(self.executable.module, self.symbol, code, ".o")
        except (native.CannotRun, BadOutput, MissingTool):
            return None

    def finished(self, compiled: Compiled[Machine], compiler: Compiler) -> Compiled[Machine]:
        if not isinstance(compiled, LlvmMeaning) or "@llvm.coro.id" not in compiled._text:
            return compiled
        text = _split(compiler, compiled._text) if has_unsplit(compiled.executable.module) else None
        if text is None or (split := compiled.of(with_text(compiled.document, text))) is None:
            return compiled
        split._was_split = True
        return split

    def objection(self, run: Machine) -> str | None:
        return objection(run)

    def account(self, run: Machine) -> Account:
        return account(run, self.symbol)

    def input_of(self, run: Machine) -> GivenInput:
        return _inputs_of(run).spelled_out(typed_arguments(run, self.symbol))

    def takes_nothing(self, run: Machine) -> bool:
        return run.inputs.are_none

    def fingerprint(self, run: Machine) -> Hashable:
        return run.inputs.fingerprint()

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
        _inputs_of(run).draw_copied(buffer)
        # What an output shares with the buffer by chance would seem to depend on it.
        return {} if run.inputs.placement.has_shared else _inputs_of(run).words(buffer)

    def rerun(self, before: Machine, buffer: str, words: Mapping[int, int]) -> Compared[Machine]:
        inputs = _inputs_of(before).with_words(buffer, words)
        if before.inputs.placement.has_shared:
            return Doubt(before, f"another pointer may lead into {buffer}")
        found = buffers.rerun(before, self.executable, self.symbol, inputs, buffer)
        if isinstance(found, Agreement) and inputs.has_drawn_a_pointer(buffer):
            reason = f"it loads a pointer that {buffer} held at the start, which cfgcut cannot vary"
            return Doubt(found.after, reason, is_suspect=True)
        return found

    def first_read(self, run: Machine, buffer: str, offset: int) -> FirstRead:
        inputs = StopAtRead(run.given, self._guide, buffer, offset)
        stopped = self.executable.run(self.symbol, inputs, run.steps)
        return buffers.first_read(stopped, self.symbol, buffer, offset)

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
        is_interpreted = witness.after.module is not witness.before.module
        if isinstance(compiled, LlvmMeaning) and not is_interpreted and compiled._on_host:
            compile_ = partial(self._object_file, compiler)
            return Controlled(compiled._on_host.objection(witness, compile_, is_quick))
        compile_text = partial(self._compile, compiler)
        if isinstance(compiled, LlvmMeaning) and compiled._was_split:
            if against := splitting.objection(witness, partial(_split, compiler)):
                return Controlled(against)
            compile_text = partial(self._compile_and_split, compiler)
        controls = Controls(compile_text, partial(_own_opt, compiler, ()))
        if is_quick:
            return Controlled(controls.quick_objection(witness))
        return controls.run(witness)

    def _output(self, compiler: Compiler, text: str) -> bytes | None:
        """Runs the compiler on a module, which it is given in the format of this one."""
        return compiler.output(in_form_of(self.document, encode(text)))

    def _compile(self, compiler: Compiler, text: str) -> str | None:
        return printed_text(self._output(compiler, text))

    def _compile_and_split(self, compiler: Compiler, text: str) -> str | None:
        compiled = self._compile(compiler, text)
        return _split(compiler, compiled) if compiled else None

    def _object_file(self, compiler: Compiler, text: str) -> bytes | None:
        try:
            return native.object_file(self._compile(compiler, text) or "")
        except native.CannotRun:
            return None

    def omissions(self, run: Machine) -> Iterator[Omission]:
        if self._is_beside_code and any(not region.is_local for region in run.memory.freed):
            yield Omission("what machine code frees")
        if self._is_beside_code and run.volatile_accesses:
            yield Omission("the volatile accesses of machine code")
        module = run.module
        for name in sorted(run.called & module.declarations.keys()):
            is_opaque = not (name.startswith("@llvm.") or library.has(name))
            if is_opaque and may_write_untraced(module.signature(name).after):
                what = f"the calls to {unmask(name)}, which a compiler may merge or drop"
                yield Omission(what, is_promised=True)
        if module.promises_about_inputs(self.symbol):
            if len(run.inputs.placement.pointers) > 1:
                yield Omission("inputs in which two pointers lead to the same buffer", True)
            if any(type(each) is Pointer for call in run.calls for each in call.arguments):
                yield Omission("declared functions that overwrite what they are given", True)
        yield from map(Omission, _unwatched(run))

    def beside(self, compiled: Compiled[Machine]) -> Self:
        assert isinstance(compiled, LlvmMeaning | MachineCode)
        self._is_beside_code = isinstance(compiled, MachineCode)
        if compiled.layout == self.layout:
            return self
        other = self._copy()
        other.layout = compiled.layout
        return other

    def without_promises(self) -> tuple[Document, Sequence[str]]:
        text, promises = without_unchecked(self._text, self.symbol)
        return with_text(self.document, text), promises

    def with_promises(self) -> Document:
        text = with_own_definitions(with_external_entry(self._text, self.symbol))
        return with_text(self.document, text)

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
        size, is_free = self.document.size(), _FORMER_MAIN not in self._text
        if self.symbol == _MAIN and is_free and size.instructions > _FEW_INSTRUCTIONS:
            yield with_text(self.document, renaming.renamed(self._text, {_MAIN: _FORMER_MAIN}))
        for marks_blocks in (False, True) if size.blocks > _FEW_BLOCKS else ():
            if (text := observed(self.program, marks_blocks)) != self.document.render():
                yield in_form_of(self.document, text)


def _inputs_of(run: Machine) -> GivenInputs:
    assert isinstance(run.inputs, GivenInputs), "`LlvmMeaning.run` makes every run with these"
    return run.inputs


def _split(compiler: Compiler, text: str) -> str | None:
    return _own_opt(compiler, [splitting.PASSES], text)


def _own_opt(compiler: Compiler, options: Sequence[str], text: str) -> str | None:
    """Runs the `opt` that the command names, if it names one."""
    from ...base.process import sandbox
    from ..formats.llvm.library import SECONDS
    from ..running.tools import tool_named

    opt = next((path for path in compiler.files if tool_named(path.name) == "opt"), None)
    if opt is None:
        return None
    with sandbox() as box:
        run = box.run([str(opt), "-S", *options], encode(text), SECONDS, merged=False)
    return printed_text(run.output if run.ok else None)


def _unwatched(run: Machine) -> list[str]:
    """Names the effects of a run that could show a miscompilation, and that are not compared."""
    found = []
    if any(
        r.name.startswith("@") and not r.is_visible and r.space != WORKGROUP_SPACE
        for r in run.memory.written
    ):
        found.append("what is left in internal variables")
    if run.barriers and not run.inputs.launch:
        found.append("what other threads see at a barrier, since one thread runs")
    if run.has_volatile_copies:
        found.append("volatile accesses, since a volatile copy may become any number of them")
    elif run.volatile_accesses:
        found.append("the addresses of volatile accesses")
    return found

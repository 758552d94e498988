"""A back end's output as the compiled form of LLVM IR, and the control runs of its witnesses.

They are those of `controls.py`, with one change. The module itself is compiled by llvmlite with no
optimisation and run in the same way, and must do what the interpreter says. That checks the
interpreter, and all that stands between it and the processor.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Protocol

from ..formats.llvm.syntax import unmask
from ..formats.ssa.model import Program
from ..meaning.interface import BadOutput, Compiled
from ..meaning.runs import Agreement, Doubt, Strength, Witness, listed
from . import library, native, renaming
from .controls import needs_promises
from .machine import Machine
from .module import LoadedModule, layout_of

_WIDE_ALIGNMENT = "-i128:128"
"""LLVM 18 added this to the layout of x86, where an `i128` had been aligned as an `i64`."""


class HasModule(Protocol):
    """The part of `LlvmMeaning` that a back end's output is loaded with."""

    program: Program
    symbol: str


class MachineCode(Compiled[Machine]):
    """Code that a processor or a device runs, on the inputs of the interpreter's runs."""

    layout: str
    """The data layout that the source must be run with."""

    @abstractmethod
    def of_renamed(self, output: bytes, symbols: Mapping[str, str]) -> "MachineCode":
        """Returns the compiler's output for the same module with some declared functions renamed.

        Raises `BadOutput` if it cannot be run.
        """

    @abstractmethod
    def reference(self, source: LoadedModule) -> "MachineCode":
        """Returns the source as llvmlite compiles it, or raises `native.CannotRun`."""

    def objection(
        self, witness: Witness[Machine], compile_: Callable[[str], bytes | None], is_quick: bool
    ) -> str | None:
        """Makes the control runs, and says why the compiler must not be blamed, if it must not."""
        found = needs_promises(witness) or self._needs_names(witness, compile_)
        return found if found or is_quick else self._doubts_source(witness.before)

    def _needs_names(
        self, witness: Witness[Machine], compile_: Callable[[str], bytes | None]
    ) -> str | None:
        """A library function is the real one in both runs, so only stand-ins need new names. All
        get them, since a back end may call one that the source does not, as for `llvm.lround`."""
        module = witness.before.module
        called = sorted(filter(renaming.may_be_known, witness.before.called))
        kept = [name for name in called if name in module.functions]
        declared = (name for name in module.declarations if name and not library.has(name))
        hidden = sorted(filter(renaming.may_be_known, declared))
        if not (kept or hidden):
            return None
        source = renaming.with_nobuiltin(module.text(), kept)
        is_endless = witness.difference.strength is Strength.ENDLESS
        for symbols in renaming.new_names(hidden):
            output = compile_(renaming.renamed(source, symbols))
            try:
                again = output and self.of_renamed(output, symbols).compare(
                    witness.before, is_endless
                )
            except BadOutput:
                continue
            if isinstance(again, Witness) and again.difference[:2] == witness.difference[:2]:
                return None
        return (
            "the difference goes when these functions are renamed or marked `nobuiltin`, so the "
            f"compiler may know what they do: {listed([*map(unmask, hidden + kept)])}"
        )

    def _doubts_source(self, before: Machine) -> str | None:
        module = before.module
        older = module.layout.replace(_WIDE_ALIGNMENT, "")
        if not layout_of(module.program) and not module.types.fits(older):
            return (
                "the module has no `target datalayout`, and compilers align its `i128` differently"
            )
        try:
            found = self.reference(module).compare(before)
        except (native.CannotRun, BadOutput) as error:
            return f"the module itself cannot be compiled and run as a control: {error}"
        # A witness rests on a value that the interpreter knows, so the others do not matter.
        if isinstance(found, Agreement) or (isinstance(found, Doubt) and found.agrees_where_known):
            return None
        why = found.reason if isinstance(found, Doubt) else f"it differs in {found.difference.what}"
        return f"run natively, the module itself does not do what cfgcut's interpreter says: {why}"

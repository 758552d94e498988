"""The control runs that a witness must pass before a compiler is blamed for it.

A witness rests on the interpreter and on its stand-ins. Each control takes one of those
assumptions away, and the difference must still be there:

1. The module makes no promise that the interpreter does not check.
2. Compiled again with the names of the functions that it calls hidden, it differs in the same way.
3. Read and printed by LLVM with no pass, it agrees with itself.
4. On the host's processor, the source does what the interpreter says, and the compiled module does
   not. This one is left out where the host cannot run the module. A source that has unsplit
   coroutines is not run itself.
"""

import re
from collections.abc import Callable

from ...base.forked import in_child
from ...base.text import encode
from ..errors import FormatError
from ..formats.llvm import library
from ..formats.llvm.reader import read_module
from ..formats.llvm.syntax import mask, unmask
from ..meaning.interface import Controlled
from ..meaning.runs import Compared, Witness, listed
from . import native, renaming
from .comparing import Strength
from .coroutines import has_unsplit
from .machine import End, Executable, Machine
from .module import layout_of
from .promises import stripped
from .witness import compare

Compile = Callable[[str], str | None]
"""Takes a module's text and gives another's, or None if it fails."""

_NATIVE_SECONDS = 5.0
"""The time limit of a native run. The interpreter has finished the same run, and is thousands of
times slower."""
_ENDLESS_SECONDS = 0.1
"""The time limit of a native run that is expected to go wrong, which is some hundred million
instructions. It is short, since an endless loop must be waited for each time."""
_FILE_NAMES = re.compile(r"^source_filename\b.*", re.MULTILINE)


class Controls:
    """Makes the control runs.

    `compile_` is the compiler under test. `reprint` runs `opt -S` with no pass, and is used where
    llvmlite's own LLVM cannot read a module.
    """

    def __init__(self, compile_: Compile, reprint: Compile) -> None:
        self._compile, self._reprint = compile_, reprint

    def run(self, witness: Witness[Machine]) -> Controlled:
        """Makes all four control runs."""
        objection = self.quick_objection(witness) or self._disagrees_with_itself(witness)
        if objection:
            return Controlled(objection)
        try:
            return Controlled(_does_not_show_natively(witness))
        except native.CannotRun as error:
            return Controlled(not_native=str(error))

    def quick_objection(self, witness: Witness[Machine]) -> str | None:
        """Makes the first two, which an ordinary edit can fail. Only a bug in the interpreter or
        an invalid module fails the others."""
        return needs_promises(witness) or self._needs_names(witness)

    def _needs_names(self, witness: Witness[Machine]) -> str | None:
        """Makes control 2, and returns its objection if the difference goes once the names are
        hidden."""
        before, after, module = witness.before, witness.after, witness.before.module
        called = sorted(filter(renaming.may_be_known, before.called | after.called))
        # A function with a body keeps its name, unless the compiler has put in the call to it.
        kept = [name for name in called if name in module.functions and name in before.called]
        hidden = [name for name in called if module.is_function(name) and name not in kept]
        hidden = [name for name in hidden if name != witness.entry]
        if not (kept or hidden):
            return None
        source = renaming.with_nobuiltin(module.text(), kept)
        for names in renaming.new_names(hidden):
            compiled = self._compile(renaming.renamed(source, names))
            if compiled and _differs_alike(witness, renaming.restored(compiled, names)):
                return None
        return (
            "the difference goes when these functions are renamed or marked `nobuiltin`, so the "
            f"compiler may know what they do: {listed([*map(unmask, hidden + kept)])}"
        )

    def _disagrees_with_itself(self, witness: Witness[Machine]) -> str | None:
        """Makes control 3, and returns its objection if LLVM reads the module in another way."""
        module = witness.before.module
        text = module.text()
        if module.layout and not layout_of(module.program):  # the compiler took it from the target
            text = f'target datalayout = "{module.layout}"\n{text}'
        printed, complaint = _reprinted(text)
        printed = printed or self._reprint(text)
        if printed is None:
            return f"LLVM does not accept the module: {complaint}"
        found = compared_with(witness, printed)
        if isinstance(found, Witness):
            what, old, new = found.difference[1:]
            return (
                f"the module differs from itself in {what} ({old}, then {new}) once LLVM has read "
                "and printed it with no pass, so cfgcut does not read it as LLVM does"
            )
        if found and witness.before.open_branch and found.after.open_branch:
            return None
        if found is None or found.after.end is not witness.before.end:
            return "cfgcut cannot run the module once LLVM has read and printed it with no pass"
        return None


def needs_promises(witness: Witness[Machine]) -> str | None:
    """Makes control 1, and returns its objection if the module makes an unchecked promise.

    The input has none left, but an edit of the reducer's might bring one back.
    """
    if promises := stripped(witness.before.module.program, witness.entry)[1]:
        return f"the module makes promises that cfgcut cannot check: {', '.join(promises)}"
    return None


def _differs_alike(witness: Witness[Machine], compiled: str) -> bool:
    """Whether another compiled module differs from the source as the witness's does."""
    if _tokens(compiled) == _tokens(witness.after.module.text()):
        return True
    # The long wait for an endless loop is made once, with the names as they are.
    found = compared_with(witness, compiled, witness.difference.strength is Strength.ENDLESS)
    if not isinstance(found, Witness):
        return False
    # The words for an undefined or endless run name a block, which may be another one now.
    if witness.difference.strength is not Strength.VALUE:
        return found.difference.strength >= witness.difference.strength
    return found.difference.what == witness.difference.what


def _tokens(text: str) -> list[str]:
    """Returns the words of a module, without its comments and the name of the file that it came
    from."""
    return _FILE_NAMES.sub("", mask(text)).split()


def compared_with(
    witness: Witness[Machine], text: str, is_hasty: bool = False
) -> Compared[Machine] | None:
    """Compares the witness's run of the source with another module. None if that is unreadable."""
    try:
        other = Executable(read_module(text, "control.ll"), witness.before.module.layout)
    except FormatError:
        return None
    if witness.entry not in other.module.functions:
        return None
    return compare(witness.before, other, witness.entry, is_hasty)


def _reprinted(text: str) -> tuple[str | None, str]:
    """Returns what `opt -S` prints with no pass, or else LLVM's complaint."""
    import llvmlite.binding  # noqa: F401 (here, so that each child need not load it again)

    def reprint() -> tuple[str | None, str]:
        try:
            return str(library.parse(encode(text))), ""
        except RuntimeError as error:
            return None, " ".join(str(error).split())

    answer = in_child(reprint, library.SECONDS)
    return answer if isinstance(answer, tuple) else (None, answer.log.strip() or "it crashes")


def _does_not_show_natively(witness: Witness[Machine]) -> str | None:
    """Makes control 4, and returns its objection if the host does not show the difference."""
    printed = witness.before.printed.decode(errors="replace")
    if not has_unsplit(witness.before.module):
        source = native.replay(witness, witness.before, _NATIVE_SECONDS)
        if not source.is_as_expected:
            return "run natively, the module itself does not do what cfgcut's interpreter says"
        printed = source.printed
    elif has_unsplit(witness.after.module) or witness.difference.strength is Strength.UNDEFINED:
        raise native.CannotRun("no processor runs a coroutine before it is split")
    # Poison and undefined behaviour may happen to give the right result, so they need not show.
    if witness.difference.strength is Strength.UNDEFINED:
        return None
    # A crash or a hang counts only where the interpreter, too, saw the run go wrong.
    goes_wrong = witness.after.end in (End.UNDEFINED, End.RUNNING)
    seconds = _ENDLESS_SECONDS if goes_wrong else _NATIVE_SECONDS
    compiled = native.replay(witness, witness.after, seconds)
    if compiled.is_as_expected:
        shows = compiled.printed != printed
    else:
        shows = compiled.is_refuted or goes_wrong
    return None if shows else "run natively, the two modules do not show the difference"

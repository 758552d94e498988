"""Splits the coroutines that a compiler has left whole.

A pass can keep what an unsplit coroutine means, and yet leave it in a form that LLVM then splits
wrongly, as when LICM hoists a local's address over a suspension. So the output is split before it
is compared. The pass is blamed only if the source, split in the same way, is right.
"""

from collections.abc import Callable

from ..formats.llvm.syntax import unmask
from ..meaning.runs import Agreement, Witness
from .controls import compared_with
from .coroutines import has_unsplit
from .machine import Machine

Split = Callable[[str], str | None]
"""Takes a module's text, and gives it with its coroutines split, or None if that fails."""

PASSES = "-passes=default<O0>"
"""Every version of `opt` lowers coroutines in this pipeline, and does next to nothing else."""


def objection(witness: Witness[Machine], split: Split) -> str | None:
    """Makes the control run, and returns its objection if splitting alone makes a difference."""
    module = witness.before.module
    if not has_unsplit(module):
        return None
    text = split(module.text())
    found = compared_with(witness, text) if text else None
    if isinstance(found, Agreement):
        return None
    if isinstance(found, Witness):
        return (
            f"{unmask(witness.entry)} differs in {found.difference.what} as soon as `opt {PASSES}` "
            "has split its coroutines, so give that as the command"
        )
    why = found.reason if found else "it fails"
    return f"cfgcut cannot judge the module once `opt {PASSES}` has split its coroutines: {why}"

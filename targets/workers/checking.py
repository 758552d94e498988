"""Puts subjects to a target, in the runner."""

import errno
from collections.abc import Sequence

from ...base.errors import Trouble, UserError
from ...compiler.ir import Module
from ..languages import lacking_type
from ..target import Subject, Target
from ..verdict import Verdict, invalid
from . import deaths

_CAPTURE_BYTES_PER_BLOCK = 500
_MACHINE_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE)


def blocks_in(subject: Subject) -> int:
    """For time limits, so an estimate will do."""
    if isinstance(subject, Module):
        return len(subject.blocks)
    return len(subject.data) // _CAPTURE_BYTES_PER_BLOCK


def check_batch(target: Target, modules: Sequence[Module]) -> list[Verdict]:
    """An exception is a crash of the case that raises it when it is a batch by itself."""
    if any(lacking_type(module, target.spec.name, target.without) for module in modules):
        return [check_one(target, module, None) for module in modules]
    try:
        return target.check_batch(modules)
    except Exception as error:
        _raise_unless_a_crash(target, error)
        if len(modules) == 1:
            return [deaths.raised(error)]
    return [check_batch(target, [module])[0] for module in modules]


def check_one(target: Target, subject: Subject, sought: Verdict | None) -> Verdict:
    try:
        if isinstance(subject, Module):
            if cause := lacking_type(subject, target.spec.name, target.without):
                return invalid(cause)
            return target.check_for(subject, sought) if sought else target.check(subject)
        return target.check_capture(subject)
    except Exception as error:
        _raise_unless_a_crash(target, error)
        return deaths.raised(error)


def _raise_unless_a_crash(target: Target, error: Exception) -> None:
    if isinstance(error, UserError) or getattr(error, "errno", None) in _MACHINE_TROUBLE:
        raise error
    if not target.blames_exceptions:
        trace = deaths.raised(error).detail.rstrip()
        raise Trouble(f"cfgcut itself failed, and not the compiler under test:\n{trace}") from None

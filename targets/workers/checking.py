"""Puts subjects to a target, in the runner."""

import errno
import traceback
from collections.abc import Sequence
from dataclasses import replace

from ...base.errors import Trouble, UserError
from ...base.process import refuse_full_disk
from ...compiler.ir import Module
from ...compiler.ir.text import parse
from ..chain.routes import TRIVIAL
from ..languages import lacking_type
from ..module_batch import ModuleBatch, modules_of
from ..target import Capture, Input, Target
from ..verdict import Outcome, Verdict, invalid
from . import deaths

_CAPTURE_BYTES_PER_BLOCK = 500
"""A rough size of a block in a captured file, which saves parsing it only to set a time limit."""
_MACHINE_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE)


def sizes_of(subject: Input) -> list[int]:
    """Returns the blocks in each of a subject's modules. It is for time limits, so an estimate will
    do."""
    if isinstance(subject, Capture):
        return [len(subject.data) // _CAPTURE_BYTES_PER_BLOCK]
    return [len(module.blocks) for module in modules_of(subject)]


def check_batch(target: Target, modules: Sequence[Module]) -> list[Verdict]:
    """Returns a verdict for each module of a batch.

    An exception is a crash of the case that raises it alone, or else of the batch.
    """
    if any(lacking_type(module, target.spec.name, target.without) for module in modules):
        return [check_one(target, module, None) for module in modules]
    try:
        return [_with_checks(target, verdict) for verdict in target.check_batch(modules)]
    except Exception as error:
        crash = _crash(target, error)
    if len(modules) == 1:
        return [crash]
    verdicts = [check_batch(target, [module])[0] for module in modules]
    return with_batch_failure(verdicts, crash)


def with_batch_failure(verdicts: Sequence[Verdict], death: Verdict) -> list[Verdict]:
    """Adds a dead batch's own failure to the verdicts on its cases alone, unless one of them has
    it.

    It goes to one case, and to one that passed if there is one.
    """
    marked = list(verdicts)
    if not any(map(death.same_failure, verdicts)):
        bearer = min(range(len(verdicts)), key=lambda k: verdicts[k].failed)
        marked[bearer] = replace(death, needs_batch=True)
    return marked


def check_one(target: Target, subject: Input, sought: Verdict | None) -> Verdict:
    """Returns the verdict on one subject. If one failure is `sought`, the target may overlook
    others."""
    for module in () if isinstance(subject, Capture) else modules_of(subject):
        if cause := lacking_type(module, target.spec.name, target.without):
            return invalid(cause)
    try:
        if isinstance(subject, ModuleBatch):
            verdict = _of_batch(target.check_together(subject.modules), sought)
        elif isinstance(subject, Capture) and sought:
            verdict = target.check_capture_for(subject, sought)
        elif isinstance(subject, Capture):
            verdict = target.check_capture(subject)
        else:
            verdict = target.check_for(subject, sought) if sought else target.check(subject)
    except Exception as error:
        return _crash(target, error)
    return _with_checks(target, verdict)


def _of_batch(verdicts: Sequence[Verdict], sought: Verdict | None) -> Verdict:
    """Returns one verdict for a whole batch: the failure that is sought, or else the worst."""

    def rank(position: int) -> tuple[bool, bool, bool]:
        verdict = verdicts[position]
        is_sought = sought is not None and verdict.same_failure(sought)
        return is_sought, verdict.failed, verdict.outcome is Outcome.INVALID

    worst = max(range(len(verdicts)), key=rank)
    return replace(verdicts[worst], member=worst)


def _with_checks(target: Target, verdict: Verdict) -> Verdict:
    """Records the checks that a verdict rests on, if the target has not."""
    if not isinstance(verdict, Verdict):
        raise UserError(
            f"target {target.spec.name}: check() returned {verdict!r:.40}, and must return a "
            "Verdict, such as PASSED or failure(...)"
        )
    if verdict.checked:
        return verdict
    return verdict.resting_on(target.checks, target.turned_off)


def _crash(target: Target, error: Exception) -> Verdict:
    """Returns the verdict on an exception of the compiler's. Any other exception is raised as
    trouble."""
    if isinstance(error, UserError):
        raise error
    if getattr(error, "errno", None) in _MACHINE_TROUBLE:
        refuse_full_disk()
        if not (target.blames_exceptions and _takes_a_trivial_module(target)):
            raise error
    if not (target.blames_exceptions or _is_from_users_stage(target, error)):
        trace = deaths.raised(error).detail.rstrip()
        raise Trouble(f"cfgcut itself failed, and not the compiler under test:\n{trace}") from None
    return _with_checks(target, deaths.raised(error))


def _is_from_users_stage(target: Target, error: Exception) -> bool:
    """Whether it came through the `run` of a stage that the user's Python file defines."""
    frames = traceback.extract_tb(error.__traceback__)
    return any((frame.filename, frame.name) == (target.spec.name, "run") for frame in frames)


def _takes_a_trivial_module(target: Target) -> bool:
    try:
        return not target.check(parse(TRIVIAL[0])).failed
    except Exception:
        return False

"""Decides whether a target's language defines a module that cfgcut's IR defines.

If it does not, the compiler may do anything with the module, so the verdict is `invalid`.
"""

from collections.abc import Collection, Iterable
from itertools import accumulate

from ..compiler.errors import Unwritable
from ..compiler.ir import Module
from ..compiler.ir.features import types_lacking
from ..compiler.ir.groups import is_cooperative
from ..compiler.oracle.floats import FloatRules, float_hazard
from ..compiler.oracle.interpreter import usual_fuel
from .forms import Form
from .oracles.expectation import Expectation, without_freeze
from .verdict import Verdict

_DEEPEST_BRACES = {".wgsl": 127, ".c": 127, ".cl": 127, ".cu": 256, ".cpp": 256}
"""The nesting that each language's specification asks a compiler to accept."""
_SHALLOW_BLOCKS = 25
"""A module of at most this size is within those limits, since a block opens at most five braces:
for a guard, a `do ... while (false)`, a loop, a switch and a case."""


def beyond_language(
    module: Module,
    form: Form,
    expected: Expectation | Verdict | None,
    keeps_precise: bool = False,
) -> str | None:
    """Says why the form's language does not define the module, or None if it does.

    `expected` is an `Expectation` if the compiler's output is to be run. `keeps_precise` says that
    every tool on the way honours `precise` and `NoContraction`.
    """
    if cause := _unwritable(module, form):
        return cause
    if not isinstance(expected, Expectation):
        return None
    if form.is_source and expected.unwritten_read:  # `&&` would branch on it, even if it is unused
        return f"{expected.unwritten_read}, and source text gives that no value"
    rules = form.float_rules(keeps_precise)
    return inexact_floats(module, rules, expected.instances, subgroup=expected.subgroup)


def lacking_type(module: Module, target: str, without: Collection[str]) -> str | None:
    """Says which of the module's types the target lacks, if there is one."""
    if not without:
        return None
    used = sorted(types_lacking(without) & module.types())
    return f"the module uses {' and '.join(used)}, which target {target} lacks" if used else None


def inexact_floats(
    module: Module,
    rules: FloatRules,
    instances: int,
    seeds: Iterable[int] = (0,),
    subgroup: int | None = None,
) -> str | None:
    """Says why a compiler that follows these float rules may get other results, if it may.

    The module is run on the inputs of each of the `seeds`.
    """
    module, fuel = without_freeze(module), usual_fuel(module)
    for seed in seeds:
        if hazard := float_hazard(module, rules, instances, fuel, seed, subgroup):
            return hazard
    return None


def _unwritable(module: Module, form: Form) -> str | None:
    """Says why the module has no valid file of this form, if it has none.

    That takes writing the file once more, so it is done only for a module that may be refused.
    """
    limit = _DEEPEST_BRACES.get(form.suffix)
    may_be_deep = limit is not None and module.size > _SHALLOW_BLOCKS
    if not (may_be_deep or (form.is_source and is_cooperative(module))):
        return None
    try:
        text = form.write(module)
    except Unwritable as error:
        return str(error)
    if limit is not None and (depth := _brace_depth(text)) > limit:
        return f"braces nest {depth} deep, and a compiler of {form.suffix} need take only {limit}"
    return None


def _brace_depth(text: bytes) -> int:
    """Returns how deep the braces nest at the ends of the text's lines."""
    changes = (line.count(b"{") - line.count(b"}") for line in text.splitlines())
    return max(accumulate(changes), default=0)

"""Tells a compiler that reads an older LLVM's IR from one that has a bug.

Such a compiler refuses a valid file, and that would pass for a crash. The control run gives it the
same module in each older dialect. A newer LLVM upgrades those as it reads, so a real bug stays.
"""

from ...base.errors import Trouble
from ...compiler.ir import Module
from ..forms import LlvmIr
from .batch import Batch, Case
from .definition import Definition

TYPED_POINTERS = (14,)
"""The last version that cannot read `ptr`, which nearly every module has."""
OLDER_INTRINSICS = (21, 18, 17)
"""The last version before each change to the intrinsics for coroutines and lifetimes."""


def refuse_older_reader(chain: Definition, module: Module, versions: tuple[int, ...]) -> None:
    """Raises `Trouble` if the first stage takes the module only as one of these would write it."""
    form = chain.form_for(module)
    if not isinstance(form, LlvmIr) or not chain.stages or _takes(chain, form, module):
        return
    for version in versions:
        if version < form.version and _takes(chain, form.in_dialect(version), module):
            raise Trouble(
                f"target {chain.spec.name} refuses the IR of LLVM {form.version}, and takes the "
                f"same module as LLVM {version} writes it. Name the compiler's major version: "
                f"llvm = {version} in a target file, or LlvmIr(version={version}) in Python"
            )


def _takes(chain: Definition, form: LlvmIr, module: Module) -> bool:
    (batch,) = Batch.of(form, [Case(module, form.entry)])
    stage = chain.routes(module)[-1][0]
    return stage.run(chain.router.job(stage, batch)._replace(first=batch.data)).ok

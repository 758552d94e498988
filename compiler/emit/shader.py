"""What the WGSL and SPIR-V kernels share, so that one host can run either.

The entry point is `main`. In group 0, binding 0 is the work list (`Work.encoded`), and the module's
buffers follow in their order. Each is a read-write storage buffer of u32 words.
"""

from ..ir import Module
from ..passes import STANDARD, PassError, Passes
from ..structure import restructure

WORKGROUP_SIZE = 64


def structured(module: Module, passes: Passes = STANDARD) -> Module:
    """The form that a shader is emitted from. Raises `PassError` if restructuring fails."""
    result = restructure(module, passes)
    if not result.report.succeeded:
        raise PassError("restructure", str(result.report))
    return result.module

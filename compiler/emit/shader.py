"""What the WGSL and SPIR-V kernels share, so that one host can run either.

The entry point is `main`. In group 0, binding 0 is the work list (`Work.encoded`), and the module's
buffers follow in their order. Each is a read-write storage buffer of u32 words.
"""

from ..ir import Module
from ..passes import STANDARD, PassError, Passes
from ..structure import restructure

WORKGROUP_SIZE = 64
"""The size of a workgroup where a module does not care: whole subgroups of 32 or of 64 lanes."""

# The positions of the words in a work list. The instances' frame slots follow the instances.
WORK_COUNT = 0
WORK_SLOT_STRIDE = 1
WORK_FIELD_STRIDE = 2
WORK_INSTANCES = 3


def structured(module: Module, passes: Passes = STANDARD) -> Module:
    """Restructures a module so that a shader can be written. Raises `PassError` if that fails."""
    result = restructure(module, passes)
    if not result.report.succeeded:
        raise PassError("restructure", str(result.report))
    return result.module

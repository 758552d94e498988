"""An interpreter of SPIR-V compute shaders that knows when a run is undefined or left open.

A result that it gives is one that every correct Vulkan driver must give. What Vulkan leaves to the
driver, such as the last bits of a float or the order of atomics, is carried as a bound or a mark.

    declarations.py  reads a module's types, constants, variables and entry point
    blocks.py        turns a block into steps, when it is first entered
    dispatch.py      runs the invocations of a dispatch, and `subgroups.py` what they do together
    memory.py        holds buffers and shared memory, and finds races
    inputs.py        draws inputs, and `results.py` compares what two runs leave in the buffers
"""

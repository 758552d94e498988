"""What the WGSL and SPIR-V kernels share, so that one host can run either.

The entry point is `main`. In group 0, binding 0 is the work list (`Work.encoded`), and the module's
buffers follow in their order. Each is a read-write storage buffer of u32 words.
"""

WORKGROUP_SIZE = 64

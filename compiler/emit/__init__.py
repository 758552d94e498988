"""Modules as other compilers read them: LLVM IR, SPIR-V and WGSL."""

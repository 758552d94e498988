"""Writes modules as other compilers read them: LLVM IR, SPIR-V, MLIR, XIR and source text."""

"""Targets that read source text, and MLIR."""

"""Targets in LLVM."""

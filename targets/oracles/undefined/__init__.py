"""Searches captured LLVM IR for stores and branches that are built on an undefined value."""

"""A check of captured LLVM IR for stores and branches that are built on nothing."""

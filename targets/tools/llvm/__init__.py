"""LLVM's tools as stages and chains, from an installation or from llvmlite."""

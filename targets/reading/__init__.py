"""Reads a compiler's output back, so that the oracles can judge it."""

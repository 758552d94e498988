"""Command lines for compilers that come as libraries.

A script imports nothing of cfgcut's, because a reproducer holds a copy of it. Each has `version()`,
and `build(arguments)`, which returns the output or raises `RuntimeError`.
"""

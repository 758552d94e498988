"""Scripts that a reproducer holds a copy of, and that therefore import nothing of cfgcut's.

`compare.py` checks the answer of a program that runs a kernel. The others are command lines for
compilers that come as libraries. Each of those has `version()`, and `build(arguments)`, which
returns the output or raises `RuntimeError`.
"""

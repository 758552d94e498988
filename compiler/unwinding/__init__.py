"""Lowers clean-ups, exceptions, awaits and destruction, for compilers that have none of them.

`paths` writes the paths by which a body is unwound as blocks, and `flatten` makes a plain module of
those. `oracle/unwinding.py` is the interpreter's own account of the same events, and shares nothing
with either.
"""

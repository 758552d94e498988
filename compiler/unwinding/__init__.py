"""Clean-ups, exceptions, awaits and destruction, for compilers that have none of them.

`paths` writes a body's ways out as blocks, and `flatten` makes a plain module of those.
`oracle/unwinding.py` is the interpreter's own account of the same events, and shares nothing with
either.
"""

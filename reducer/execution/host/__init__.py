"""Runs a back end's assembly or object file on this machine, on the inputs of an interpreted run.

The file is linked once, with a shim (`shim.py`) that calls the entry and defines the stand-ins, and
with `runtime.c`. Each input then gets a process of its own (`process.py`), which stops at each call
to a stand-in and lets cfgcut read and write its memory. `code.py` turns what it sees into a run
that can be compared with the interpreter's.
"""

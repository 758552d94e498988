"""Finds the module to reduce in what a user has, and where the file says so, the command too.

That may be a module, clang's crash reproducer, a log, or a folder of dumps. `table` tells which it
is, and lists its *starts*. A command from a file passes through `vetting` before it runs.
"""

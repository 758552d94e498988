"""One driver script for each API that runs a kernel.

A script imports nothing of cfgcut's, because a reproducer holds a copy of it. Devices and campaigns
call the same script, so a reproducer makes the calls that found the failure.

Each script has a class `Driver`, whose methods raise `RuntimeError` when the API fails:

    Driver(choose, ...)          opens a device; `choose` is given a description of each adapter,
                                 and returns the position of one
    driver.name, driver.version  describe that device
    load(code, count)            compiles a kernel that takes so many buffers
    dispatch(kernel, buffers)    runs it, and returns every buffer's words afterwards

The first buffer is the work list: the number of threads, two strides, and each thread's instance.
`run.py` is the main program of a reproducer, and `adapters.py` is its `choose`.
"""

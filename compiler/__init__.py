"""The reference compiler: IR, interpreter, restructuring, coroutines, emitters and devices."""

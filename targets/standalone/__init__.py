"""Scripts that need no cfgcut. Targets call them, and reproducers hold copies, so the two agree.

A *driver* script has a class `Driver`, as `compiler/devices/vulkan/binding.py` does too:

    Driver(adapter, ...)         opens a device, and has its `version`
    load(code, count)            compiles a kernel that takes so many buffers
    dispatch(kernel, buffers)    runs it, and gives every buffer's words afterwards

The first buffer is the work list, whose first word is the number of threads. A *compiler* script
has `build(arguments)`, which gives the output, and `version()`. All of them raise `RuntimeError`.
"""

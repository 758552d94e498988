"""The last link of a chain: a device that runs the output, and compares it with the interpreter."""

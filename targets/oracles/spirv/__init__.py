"""An interpreter for the SPIR-V that compilers make of cfgcut's programs."""

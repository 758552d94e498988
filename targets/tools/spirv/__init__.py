"""SPIRV-Tools and glslang as stages, and the chain of the targets that read SPIR-V."""

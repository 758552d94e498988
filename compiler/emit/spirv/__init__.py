"""SPIR-V binaries for Vulkan."""

from .emitter import emit_spirv

__all__ = ["emit_spirv"]

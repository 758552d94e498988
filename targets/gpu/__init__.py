"""The targets that run on a GPU, through the reference compiler's devices."""

from .cuda import Cuda
from .webgpu import Wgpu

__all__ = ["Cuda", "Wgpu"]

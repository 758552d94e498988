"""Any Vulkan, Metal or D3D12 adapter, through wgpu. Without a GPU, Mesa's lavapipe is one."""

from .device import WgpuDevice

__all__ = ["WgpuDevice"]

"""Devices for tests, each opened once, and skipped where it cannot run."""

from functools import cache

import pytest

from cfgcut.compiler.devices import open_device
from cfgcut.compiler.errors import MissingTool

CUDA = pytest.param("cuda", marks=pytest.mark.gpu)
COMPILED = ["cpu", "wgpu", "vulkan", CUDA]

_open = cache(open_device)


def device_or_skip(name, **options):
    try:
        return _open(name, **options)
    except MissingTool as error:
        pytest.skip(str(error))

"""The shape of the workgroup in which a GPU function runs, and the ids of its threads."""

import math
import re
from typing import NamedTuple

from ..formats.llvm.syntax import unmask
from .module import LoadedModule

_GPU_TRIPLES = ("nvptx", "amdgcn", "spir", "dxil")
_STATED = (
    re.compile(r'"(?:hlsl\.numthreads|nvvm\.reqntid)"="([\d,]+)"'),
    re.compile(r"!reqd_work_group_size\s*!\{([^}]*)\}"),
)
_LIMITS = re.compile(r'"amdgpu-flat-work-group-size"="(\d+),(\d+)"')
_MOST = re.compile(r'"nvvm\.maxntid"="(\d+)')
_OLD_ANNOTATION = re.compile(r'!"(?:req|max)ntid[xyz]"')
_OF_A_WAVE = re.compile(r"@llvm\.amdgcn\..*(?:ballot|lane|mbcnt|permute|wave)")
_SIZES = (32, 64, 32, 128, 64, 8, 256, 1, 64)
"""The sizes that are tried where a kernel states none. It may assume any of them in the size of
its arrays. There are nine, so that each meets each of the eight mixes of inputs."""
_USUAL_WARP = 32
_LARGEST = 1024


class Launch(NamedTuple):
    """A workgroup. Its threads are numbered along x first, and so make up its warps."""

    shape: tuple[int, int, int]
    warp: int

    @property
    def threads(self) -> int:
        return math.prod(self.shape)

    def id_of(self, thread: int, axis: int) -> int:
        return thread // math.prod(self.shape[:axis]) % self.shape[axis]


def is_for_a_gpu(module: LoadedModule) -> bool:
    return module.triple.startswith(_GPU_TRIPLES)


def draw_launch(module: LoadedModule, entry: str, seed: int) -> Launch | None:
    """Chooses a workgroup that the entry allows. Returns None if its bounds cannot be read."""
    said = re.sub(r"!\d+", lambda node: module.code_of(node[0]), module.attributes(entry))
    said = unmask(said)
    warp = _warp_size(module, said)
    if _OLD_ANNOTATION.search(module.launch_settings):
        return None
    if stated := next(filter(None, (pattern.search(said) for pattern in _STATED)), None):
        x, y, z, *_ = [*map(int, re.findall(r"\b\d+", stated[1])), 1, 1, 1]
        launch = Launch((x, y, z), warp or _USUAL_WARP)
        fits = 0 < launch.threads <= (_LARGEST if warp else _USUAL_WARP)
        return launch if fits else None
    least, most = 1, _LARGEST
    if limits := _LIMITS.search(said):
        least, most = int(limits[1]), min(most, int(limits[2]))
    elif bound := _MOST.search(said):
        most = min(most, int(bound[1]))
    if warp is None:  # so few threads do the same in a wave of either size
        most = min(most, _USUAL_WARP)
    if not 0 < least <= most:
        return None
    size = max(least, min(most, _SIZES[seed % len(_SIZES)]))
    return Launch((size, 1, 1), warp or _USUAL_WARP)


def _warp_size(module: LoadedModule, attributes: str) -> int | None:
    """Returns None if the compiler's options may choose it."""
    if not module.triple.startswith("amdgcn"):
        return _USUAL_WARP
    if stated := re.search(r"\+wavefrontsize(32|64)", attributes):
        return int(stated[1])
    if processor := re.search(r'"target-cpu"="gfx(1?)', attributes):
        return 32 if processor[1] else 64  # gfx10 and later have waves of 32 by default
    if "@llvm.amdgcn.ballot.i32" in module.callees:
        return 32
    return None if any(map(_OF_A_WAVE.match, module.callees)) else 64

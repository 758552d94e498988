"""Modules as LLVM's own coroutines, with its exception handling, so that its lowering is tested.

`sites` writes a body's events out as blocks, so the usual writer gives every pad its phis. `abis`
and `exceptions` spell those sites, `locals` lets addresses escape, and `writer` joins them all.
"""

from .writer import Coroutines

__all__ = ["Coroutines"]

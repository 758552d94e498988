"""Writes a module as LLVM's own coroutines and exceptions, so that LLVM's lowering is tested.

- `sites` expands a body's events into blocks and edges, so that every landing pad gets its phis
  from the usual SSA construction.
- `abis` writes the instructions that start, suspend and end a coroutine, and `exceptions` those
  that throw and catch. `runtime` declares what they call.
- `locals` lets the addresses of variables escape.
- `writer` puts a body together from these, and `driver` writes the function that resumes it.
- `pooled` has the ABI and the kernel for a coroutine that a scheduler resumes instead.
"""

from .writer import Coroutines, PooledCoroutine

__all__ = ["Coroutines", "PooledCoroutine"]

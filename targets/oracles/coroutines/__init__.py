"""How a lowered coroutine is judged, and how its failure is explained.

`oracles` and `diagnosis` work on any compiler's lowering, which they are given as a `Trial`.
`reference` has the trial of our own lowering, and `targets.lowering` that of a user's.
"""

from .reference import check_coroutine, diagnose, explain_coroutine

__all__ = ["check_coroutine", "diagnose", "explain_coroutine"]

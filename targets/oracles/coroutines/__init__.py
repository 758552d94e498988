"""How every target that runs our own coroutine lowering judges it, and explains a failure."""

from .diagnosis import diagnose, explain_coroutine
from .oracles import check_coroutine

__all__ = ["check_coroutine", "diagnose", "explain_coroutine"]

"""The loop nesting forest, under the names by which the emitters and the fuzzer import it."""

from ...base.loop_forest import NO_LOOP, LoopForest
from ...base.loop_forest import loop_forest as find_loops

__all__ = ["NO_LOOP", "LoopForest", "find_loops"]

"""The structural gates: what a restructurer promises of its output, besides keeping its meaning.

`reference` holds cfgcut's own restructurer to them, and `files` anyone else's.
"""

from .promises import Gate
from .reference import STAGE, Gates

__all__ = ["STAGE", "Gate", "Gates"]

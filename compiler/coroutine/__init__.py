"""Coroutine lowering: `pipeline.PIPELINE` is the table of its passes."""

from .describe import describe_field, describe_frame
from .pipeline import Coroutine, Stage, lower

__all__ = ["Coroutine", "Stage", "describe_field", "describe_frame", "lower"]

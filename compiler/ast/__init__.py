"""Structured modules as trees: translated from blocks, and printed."""

from .printer import render_ast
from .translation import translate

__all__ = ["render_ast", "translate"]

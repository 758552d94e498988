"""Structured modules as trees: translated, printed and executed."""

from .interpreter import AstInterpreter
from .printer import render_ast
from .translation import translate

__all__ = ["AstInterpreter", "render_ast", "translate"]

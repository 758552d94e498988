"""Reads XIR interchange text back with its meaning, as a module that the interpreter can run."""

from .errors import OtherInterface, UnsupportedXir
from .module import read_xir

__all__ = ["OtherInterface", "UnsupportedXir", "read_xir"]

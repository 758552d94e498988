"""Reads XIR interchange text back with its meaning, as a module that the interpreter can run."""

from .errors import OtherInterface, UnsupportedXir
from .meanings import xir_meaning
from .module import read_xir

__all__ = ["OtherInterface", "UnsupportedXir", "read_xir", "xir_meaning"]

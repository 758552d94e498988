from . import ir
from .devices import open_device
from .errors import InvalidModule, MissingTool, UserError
from .ir import Module
from .ir.text import load, parse, render
from .ir.validate import validate
from .oracle.interpreter import Interpreter, Status, Trace
from .running import Results, run
from .structure import Mode, Report, Restructured, restructure, verify

__all__ = [
    "Interpreter",
    "InvalidModule",
    "MissingTool",
    "Mode",
    "Module",
    "Report",
    "Restructured",
    "Results",
    "Status",
    "Trace",
    "UserError",
    "ir",
    "load",
    "open_device",
    "parse",
    "render",
    "restructure",
    "run",
    "validate",
    "verify",
]

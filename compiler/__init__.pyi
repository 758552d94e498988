from . import ir
from .errors import InvalidModule, MissingTool, UserError
from .interpreter import Interpreter, Status, Trace
from .ir import Module
from .ir.text import load, parse, render
from .ir.validate import validate
from .structure import Mode, Report, Restructured, restructure, verify
from .devices import open_device
from .running import Results, run

__all__ = ['ir', 'InvalidModule', 'MissingTool', 'UserError', 'Interpreter', 'Status', 'Trace', 'Module', 'load', 'parse', 'render', 'validate', 'Mode', 'Report', 'Restructured', 'restructure', 'verify', 'open_device', 'Results', 'run']

"""Opens the one `Target` that a user's Python file defines."""

import inspect
import sys
import traceback
from pathlib import Path
from types import ModuleType

from ...base.errors import BadInput, UserError
from ...base.files import read_bytes
from ..target import Target, TargetSpec

_MODULE = "cfgcut_target_file"
"""The file's `__name__`. Its own stem might hide the compiler that it imports."""


def open_python_target(spec: TargetSpec) -> Target:
    path = Path(spec.name)
    source = read_bytes(path, BadInput)
    try:
        target = _target_class(_executed(source, path), path)(spec)
    except UserError:
        raise
    except SyntaxError as error:
        raise BadInput(
            error.msg, error.filename or str(path), error.lineno or 1, error.offset or 1
        ) from None
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno or 1 for frame in frames if frame.filename == str(path)]
        cause = f"{type(error).__name__}: {error}"
        if not lines:
            hint = "its class must take one argument, the TargetSpec"
            raise UserError(f"{path}: {cause}; {hint}") from None
        raise BadInput(cause, str(path), lines[-1], 1) from None
    if not hasattr(target, "spec"):
        raise UserError(f"{path}: {type(target).__name__} must call super().__init__(spec)")
    return target


def _executed(source: bytes, path: Path) -> ModuleType:
    """Runs the file. As when Python runs a script, it can import the modules beside it."""
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = str(path.absolute())
    if (folder := str(path.absolute().parent)) not in sys.path:
        sys.path.insert(0, folder)
    exec(compile(source, str(path), "exec"), vars(module))
    return module


def _target_class(module: ModuleType, path: Path) -> type[Target]:
    """Returns the module's own subclass of `Target` from which no other of them derives."""
    own = {
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Target) and value.__module__ == _MODULE
    }
    leaves = own - {base for each in own for base in each.__mro__[1:]}
    if len(leaves) != 1:
        names = ", ".join(sorted(each.__name__ for each in leaves)) or "none"
        raise UserError(
            f"{path} must define one subclass of cfgcut.targets.Target or Chain, and has {names}"
        )
    (found,) = leaves
    if inspect.isabstract(found):
        missing = " and ".join(f"{name}()" for name in sorted(found.__abstractmethods__))
        raise UserError(f"{path}: {found.__name__} must define {missing}")
    return found

"""What `--isolate` adds to a reduction: it shortens the command, and reports the guilty pass.

The search for that pass is in `reducer.isolation`, which is imported only when it is needed.
"""

from pathlib import Path

from ...base.files import is_stream
from ..document import Document
from ..errors import ReducerError
from ..intake.start import Notify
from .command import Command
from .judge import CommandJudge
from .output import Output


def require_isolatable(command: Command) -> None:
    """Raises `ReducerError` unless the command runs a tool whose passes can be searched."""
    from ..isolation.table import invocation_of

    invocation_of(command)


def can_isolate(command: Command, notify: Notify) -> bool:
    """Whether a command that came from a file can be shortened. Tells the user if it cannot."""
    try:
        require_isolatable(command)
    except ReducerError:
        notify("neither opt nor llc shows this failure, so the command stays whole")
        return False
    return True


def isolate(
    judge: CommandJudge, document: Document, notify: Notify, is_last: bool
) -> tuple[Document, list[str]]:
    """Shortens the judge's command, and returns its new input and the passes that are left.

    `is_last` says that the module has been reduced, so that no further attempt follows.
    """
    from ..isolation import table

    document, passes = table.isolate(judge, document, is_last)
    if len(passes) == 1:
        notify(f"the guilty pass is {passes[0]}")
    elif is_last and passes:
        notify(f"no pass fails alone; {len(passes)} are left, and the last is {passes[-1]}")
    elif is_last:
        notify("the failure is in no pass that can be named, so the command stays whole")
    return document, passes


def save_machine_ir(
    mir: Document, ir: Document, path: Path, output: Output, notify: Notify
) -> None:
    """Writes the MIR that a machine pass fails on to `path`, and keeps the IR that it came from."""
    kept = output.path
    if path == output.path:
        kept = output.folder / f"best.{ir.format}"
        output.write(kept, ir.render())
        output.write(path, mir.render())
    else:
        output.replace(path, mir.render())
    where = "the last part of the output" if is_stream(path) else path
    notify(f"that pass reads machine IR, so {where} is MIR, made from {kept}")

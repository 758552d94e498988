"""Control runs, which show whether a command's failure is about its input at all.

A mistyped option makes a tool fail on every file, and a full disk makes it fail on any. Either
would reduce a module to nothing. So the command is also run on files that should not fail: a
trivial module of the input's format, an empty file, or text that is no module.
"""

import signal
from collections.abc import Callable

from ...base.errors import Trouble
from ...base.process import Run, refuse_full_disk
from ..document import Document
from .answers import CANNOT_START
from .command import Command
from .judge import Blind
from .messages import shown_output
from .trivial import trivial_like

RunOn = Callable[[bytes], Run]
"""Runs the command on a file with this content."""

_NO_MODULE = b"} these words are in no format (\n"


def refuse_blind_script(
    command: Command, document: Document, run_on: RunOn, is_failure: Callable[[Run], bool]
) -> None:
    """Raises `Blind` if a script accepts both a trivial module and text that is no module.

    A script that accepts any valid module, but nothing else, does read its input.
    """
    if is_failure(run_on(trivial_like(document))) and is_failure(run_on(_NO_MODULE)):
        raise Blind(
            f"`{command.text}` accepts every file, even one that is no module; "
            "does it read its input?"
        )


def refuse_blind_tool(
    command: Command,
    document: Document,
    run_on: RunOn,
    is_failure: Callable[[Run], bool],
    crashes: bool,
) -> None:
    """Raises `Blind` if a tool fails on a trivial module, and an empty file does not clear it.

    A crash on the trivial module alone is a real one. So is an error message, if the tool succeeds
    on the empty file.
    """
    trivial = run_on(trivial_like(document))
    if not is_failure(trivial):
        return
    empty = trivial if document.format == "lines" else run_on(b"")
    if is_failure(empty):
        control = "an empty file"
    elif not crashes and not empty.ok:
        control = "a module that does nothing"
    else:
        return
    raise Blind(
        f"`{command.text}` fails whatever its input, even on {control}; "
        f"check its options. {shown_output(trivial)}"
    )


def refuse_trouble(
    command: Command, run: Run, document: Document, run_on: RunOn, is_tool: bool
) -> None:
    """Raises `Trouble` if the machine, and not the candidate, has made a run fail.

    A tool's message may only sound like trouble, as "File too large" can. It then does not recur
    on a trivial module, and is a failure like any other.
    """

    def refuse_signs_of_trouble(run: Run) -> None:
        # A script may well exit with 127, for want of a program that a candidate did not build.
        if not run.ok and not run.timed_out and (is_tool or run.status not in CANNOT_START):
            run.refuse_trouble(f"`{command.text}`")

    try:
        refuse_signs_of_trouble(run)
    except Trouble:
        if run.status in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ):
            raise  # The kernel has enforced a size limit, which a small file would not reach.
        control = run_on(trivial_like(document))
        refuse_signs_of_trouble(control)
        if is_tool and not control.ok:
            raise
        refuse_full_disk()

"""The table of commands, and the one place where errors become messages and exit statuses.

Command modules import the rest of cfgcut inside their functions, so that `--help` starts quickly.
"""

import atexit
import gc
import os
import sys
import traceback
from typing import Annotated

import typer

from ..base.errors import UserError
from ..base.interrupts import raise_on_signals
from ..base.limits import GC_THRESHOLD
from ..base.text import printable
from . import (
    bisect,
    check,
    compile,
    export,
    faults,
    fuzz,
    gen,
    reduce,
    replay,
    run,
    schedule,
    show,
    targets,
    verify,
)

app = typer.Typer(
    help="Find control-flow bugs in GPU and shader compilers, and cut each down to a few blocks.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"cfgcut {version('cfgcut')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option("--version", is_eager=True, callback=_print_version, help="Print and exit."),
    ] = False,
) -> None:
    pass


app.command()(fuzz.fuzz)
app.command()(reduce.reduce)
app.command()(check.check)
app.command()(verify.verify)
app.command()(replay.replay)
app.command()(bisect.bisect)
app.command("compile")(compile.compile_module)
app.command()(run.run)
app.command()(schedule.schedule)
app.command()(show.convert)
app.command()(show.show)
app.command()(export.export)
app.command()(gen.gen)
app.command()(targets.targets)
app.command()(faults.faults)
app.command()(fuzz.report)
app.command()(fuzz.case)


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":  # so that no locale changes a name or a command
        os.execv(sys.executable, [sys.executable, "-P", "-Xutf8", "-m", __package__, *sys.argv[1:]])
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # spares the last collection, which would visit every object
    raise_on_signals()
    try:
        app(prog_name="cfgcut")  # which exits with 130 on an interrupt
    except UserError as error:
        message = str(error)
    except OSError as error:
        cause = error.strerror or str(error)
        message = f"{error.filename}: {cause}" if error.filename else cause
    except Exception:  # a bug of ours, and exit status 1 would call it a finding
        message = f"cfgcut itself failed:\n{traceback.format_exc().rstrip()}"
    print(printable(f"cfgcut: {message}"), file=sys.stderr)
    sys.exit(2)

"""The table of commands, and the one place where errors become messages and exit statuses.

Command modules import the rest of cfgcut inside their functions, so that `--help` starts quickly.
"""

import gc
import sys

import typer

from . import check, compile, export, faults, fuzz, gen, reduce, replay, run, show, targets

GC_THRESHOLD = 100_000  # a large module is millions of objects, and none is in a cycle

app = typer.Typer(
    help="Find control-flow bugs in GPU and shader compilers, and cut each down to a few blocks.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

app.command()(fuzz.fuzz)
app.command()(reduce.reduce)
app.command()(check.check)
app.command()(replay.replay)
app.command("compile")(compile.compile_module)
app.command()(run.run)
app.command()(show.convert)
app.command()(show.show)
app.command()(export.export)
app.command()(gen.gen)
app.command()(targets.targets)
app.command()(faults.faults)
app.command()(fuzz.report)
app.command()(fuzz.case)


@app.callback()
def _group() -> None:
    pass


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    try:
        app(prog_name="cfgcut")
    except Exception as error:
        message = _message_for(error)
        if message is None:
            raise
        print(f"cfgcut: {message}", file=sys.stderr)
        sys.exit(2)


def _message_for(error: Exception) -> str | None:
    """What to tell the user, or None for a bug of ours, which deserves its traceback."""
    from ..compiler.errors import UserError
    from ..reducer.errors import ReducerError

    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, UserError | ReducerError) else None

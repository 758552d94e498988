"""`cfgcut gen`: one generated module, or every small graph."""

from pathlib import Path
from typing import Annotated

import typer

from ..base.files import STANDARD_OUTPUT
from ..base.guard import guarded
from . import flags
from .files import suffix_of


def gen(
    seed: Annotated[int, typer.Option(help="One seed always gives one module.")] = 0,
    blocks: Annotated[int, typer.Option(min=1, help="The kernel has exactly this many.")] = 60,
    profile: Annotated[
        str,
        typer.Option(
            metavar="P", help="loops, switches, reducible, irreducible, coroutines or mixed."
        ),
    ] = "mixed",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Its extension picks the format; by default .cfg."),
    ] = None,
    exhaustive: Annotated[
        bool,
        typer.Option(
            "--exhaustive",
            help="Every graph of up to --blocks blocks, numbered after -o: x-0.ll, x-1.ll, ...",
        ),
    ] = False,
    without: flags.Without = None,
    with_: Annotated[
        list[str] | None,
        typer.Option(
            "--with",
            metavar="F",
            help="Have a feature, such as barriers, or allow u64 in WGSL. Repeatable.",
        ),
    ] = None,
    may_have: Annotated[
        list[str] | None,
        typer.Option(metavar="F", help="Draw barriers, subgroups or reconvergence as fuzz does."),
    ] = None,
) -> None:
    """Generate a module that is defined and ends, in any format."""
    from ..fuzz.generator import generate_as_asked
    from ..targets.forms import FORMS, check_suffix

    output = output or STANDARD_OUTPUT
    if exhaustive:
        _write_every_module(blocks, output)
    else:
        form = FORMS[check_suffix(suffix_of(output))]
        lacking = (*(without or ()), *form.without)
        with guarded(output) as guard:
            module = generate_as_asked(seed, blocks, profile, lacking, with_ or (), may_have or ())
            guard.write(output, form.write(module))


def _write_every_module(blocks: int, pattern: Path) -> None:
    from tqdm import tqdm

    from ..base.errors import UserError
    from ..fuzz.generator.exhaustive import every_module
    from ..targets.forms import render_module

    if pattern == STANDARD_OUTPUT or blocks > 5:
        raise UserError(
            "--exhaustive needs -o FILE, and --blocks of at most 5, which makes 362,568 files"
        )
    for number, module in enumerate(tqdm(every_module(blocks), unit=" graphs", disable=None)):
        path = pattern.with_stem(f"{pattern.stem}-{number}")
        with guarded(path) as guard:
            guard.write(path, render_module(module, pattern.suffix))

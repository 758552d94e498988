"""`cfgcut compile`, and what it shares with `run`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from . import flags
from .files import load_module, warn_of_extension


def compile_module(
    file: Annotated[Path, typer.Argument(help="A .cfg module.")],
    emit: Annotated[
        str | None,
        typer.Option(
            metavar="FORM",
            help="structured, ast, frame, ll, ptx, spv, wgsl, glsl, hlsl, cl, cu or c.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="With .bc or .spvasm, the form's other encoding."),
    ] = None,
    fault: flags.Fault = None,
    kernel: Annotated[
        str | None,
        typer.Option(metavar="K", help="A stage's number, state-machine, tail or unsplit."),
    ] = None,
    fuel: Annotated[
        int | None,
        typer.Option(min=0, max=(1 << 32) - 1, help="Stop after this many loop iterations."),
    ] = None,
    platform: Annotated[
        str, typer.Option(metavar="P", help="For ll: host, wasm32, nvptx, amdgpu or vulkan.")
    ] = "host",
    llvm_version: Annotated[int, typer.Option(min=14, help="For ll: the dialect.")] = 22,
    main: Annotated[
        int,
        typer.Option(
            min=0, max=4096, metavar="N", help="For ll: add a main that runs N instances."
        ),
    ] = 0,
    setting: flags.Settings = None,
) -> None:
    """Write a module as the reference compiler lowers it."""
    from ..base.errors import UserError
    from ..base.files import STANDARD_OUTPUT
    from ..base.guard import guarded
    from ..compiler.compiling import FORMS as LOWERINGS
    from ..compiler.compiling import Compilation
    from ..compiler.running import with_settings
    from ..targets.faults import passes_with
    from ..targets.forms import FORMS

    output = output or STANDARD_OUTPUT
    named = FORMS.get(output.suffix.lower())
    form = emit or (named.lowering if named else None)
    if form is None:
        raise UserError(f"say what to write, with --emit {'|'.join(LOWERINGS)}")
    if form == "spv" and output == STANDARD_OUTPUT and sys.stdout.isatty():
        raise UserError("SPIR-V is binary; write it with -o FILE.spv, or as text with FILE.spvasm")
    with guarded(output, file) as guard:
        module = with_settings(load_module(file), flags.key_values(setting, "--set"))
        compilation = Compilation(
            module, passes_with(flags.faults(fault)), kernel, fuel, platform, llvm_version, main
        )
        with compiler_failures(file):
            data = compilation.emit(form)
            data = named.encode(data) if named and named.lowering == form else data
        guard.write(output, data)
    warn_of_extension(module, f".{form}", output)
    for report in compilation.failures:
        print(f"cfgcut: {file}: restructure: {report}", file=sys.stderr)
    raise typer.Exit(int(bool(compilation.failures)))


@contextmanager
def compiler_failures(file: Path) -> Iterator[None]:
    """A compiler that fails on a valid module is a finding, with exit status 1."""
    from ..compiler.devices import DeviceLost, Rejected
    from ..compiler.passes import PassError
    from ..compiler.schedule import BadToken

    try:
        yield
    except (PassError, Rejected, DeviceLost, BadToken) as error:
        print(f"cfgcut: {file}: {error}", file=sys.stderr)
        raise typer.Exit(1) from None

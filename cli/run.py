"""`cfgcut run`: a module on one of the reference compiler's devices, or a capture's meaning."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..base.errors import UserError
from ..base.interrupts import die_of_signals
from . import flags
from .captures import run_capture
from .compile import compiler_failures
from .files import load_document

if TYPE_CHECKING:
    from ..compiler.running import Results


def run(
    file: Annotated[Path, typer.Argument(help="A .cfg module, or a capture: LLVM IR or SPIR-V.")],
    device: Annotated[
        str, typer.Option(metavar="D", help="interp, cpu, cuda, vulkan or wgpu.")
    ] = "interp",
    adapter: flags.Adapter = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="S", help="state-machine, wavefront, graph, or none to run unsplit."),
    ] = None,
    setting: flags.Settings = None,
    instances: Annotated[
        int | None,
        typer.Option(min=1, max=1 << 20, help="By default the module's setting, or 64."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Fills the input buffers.")] = 0,
    fuel: Annotated[
        int, typer.Option(min=0, max=1_000_000, help="Loop iterations for each instance.")
    ] = 1_000,
    optimise: Annotated[bool, typer.Option(help="Run LLVM at O2, on cpu and cuda.")] = True,
    fault: flags.Fault = None,
    entry: flags.Entry = None,
    given: flags.Input = None,
    steps: Annotated[
        int, typer.Option(min=1, help="Instructions after which a capture is taken not to end.")
    ] = 10_000_000,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON value.")] = False,
) -> None:
    """Run a module on a device, and print each instance's outputs.

    A capture is interpreted. That exits with 1 if it is undefined or does not end.
    """
    from ..compiler import running
    from ..compiler.devices import open_device
    from ..reducer.formats.cfg import CfgDocument
    from ..targets.faults import passes_with

    die_of_signals()  # a kernel may never return, and there is no file to tidy up
    document = load_document(file)
    if not isinstance(document, CfgDocument):
        if device != "interp" or any((adapter, scheduler, setting, instances, fault)):
            raise UserError("a capture is interpreted, so it takes no device and no settings")
        raise typer.Exit(run_capture(document, entry, given, seed, steps, as_json))
    if entry is not None or given is not None:
        raise UserError("--entry and --input go with LLVM IR or SPIR-V")
    module, passes = document.module, passes_with(flags.faults(fault))
    settings = flags.key_values(setting, "--set")
    if scheduler is not None:
        settings["scheduler"] = scheduler
    opened = open_device(device, adapter=adapter, optimise=optimise)
    with compiler_failures(file):
        results = running.run(
            module,
            opened,
            instances=instances,
            seed=seed,
            fuel=fuel,
            settings=settings,
            passes=passes,
        )
    if as_json:
        record = {
            "outputs": results.outputs,
            "stopped": results.stopped,
            "device": device,
            "version": opened.version(),
            "schedule": dict(results.schedule.settings()) if results.schedule else None,
            "counters": results.counters,
        }
        print(json.dumps(record))
    else:
        print(f"{device}: {opened.version()}", file=sys.stderr)
        _describe(results)


def _describe(results: "Results") -> None:
    if results.schedule is not None:
        counted = ", ".join(f"{k.replace('_', ' ')} {v}" for k, v in results.counters.items())
        print(f"{results.schedule}\n{counted.lower()}", file=sys.stderr)
    for name, rows in results.outputs.items():
        for instance, words in enumerate(rows):
            print(f"{name} {instance}:", *(f"{word:08x}" for word in words))
    for instance, status in results.stopped.items():
        print(f"instance {instance} stopped: {status}")

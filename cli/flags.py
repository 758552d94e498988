"""The flags that several commands take, and the target that they name."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..targets.target import TargetSpec
    from ..targets.workers.worker import Limits

TARGET_HELP = "A name from `cfgcut targets`, or the path of a .toml or .py file."

Target = Annotated[str | None, typer.Option("--target", metavar="T", help=TARGET_HELP)]
Fault = Annotated[
    list[str] | None,
    typer.Option(
        "--fault", metavar="F", help="Put a bug from `cfgcut faults` into the compiler. Repeatable."
    ),
]
Tool = Annotated[
    str | None,
    typer.Option("--tool", metavar="PROGRAM", help="The tool to test, such as opt-19 or a path."),
]
Adapter = Annotated[
    str | None,
    typer.Option("--adapter", metavar="NAME", help="Part of the name of the GPU or adapter."),
]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="K=V", help="Any other option of the target. Repeatable."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="K=V", help="Override one of the module's settings. Repeatable."),
]
Timeout = Annotated[
    float | None,
    typer.Option(
        "--timeout", metavar="S", min=0.001, help="Seconds after which a case counts as a hang."
    ),
]
Memory = Annotated[
    int | None,
    typer.Option(
        "--memory",
        metavar="MiB",
        min=64,
        help="A target's limit, with its tools, for each worker. Default: 4096.",
    ),
]
Without = Annotated[
    list[str] | None,
    typer.Option(metavar="F", help="Leave out a generator feature, or `all`. Repeatable."),
]
Entry = Annotated[
    str | None, typer.Option(metavar="NAME", help="The function or shader of a capture to run.")
]
Input = Annotated[
    str | None,
    typer.Option(
        "--input", metavar="FILE.json", help="Run a capture on this input, and draw no others."
    ),
]
Scratch = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Results may not depend on what this buffer held at the start."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def key_values(pairs: list[str] | None, flag: str, may_be_empty: bool = False) -> dict[str, str]:
    """Parses the `KEY=VALUE` words of a repeatable flag."""
    values = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not (key and equals and (value or may_be_empty)):
            raise typer.BadParameter(f"{pair!r} is not KEY=VALUE", param_hint=flag)
        values[key] = value
    return values


def limits(timeout: float | None, memory: int | None) -> "Limits":
    from ..targets.workers.worker import DEFAULT_LIMITS

    return DEFAULT_LIMITS.replacing(timeout, memory)


def faults(names: list[str] | None) -> str | None:
    """Joins the faults into one word, which is the same in whatever order they were given."""
    return ",".join(sorted({name for word in names or () for name in word.split(",")})) or None


def target_spec(
    target: str | None,
    fault: list[str] | None = None,
    tool: str | None = None,
    adapter: str | None = None,
    option: list[str] | None = None,
) -> "TargetSpec":
    """Returns the target that the flags name.

    Paths become absolute, since a spec is stored and then used from other folders.
    """
    from ..targets.target import TargetSpec

    name = target or "reference"
    if TargetSpec(name).is_file:
        name = str(Path(name).absolute())
    return TargetSpec(name, faults(fault), target_options(tool, adapter, option))


def target_options(
    tool: str | None, adapter: str | None, option: list[str] | None
) -> tuple[tuple[str, str], ...]:
    """Returns a target's options, sorted. `--tool` and `--adapter` are short for two of them."""
    options = key_values(option, "--option", may_be_empty=True)
    if tool is not None:
        options["tool"] = tool
    if adapter is not None:
        options["adapter"] = adapter
    for key in ("tool", "validator"):
        if "/" in options.get(key, ""):
            options[key] = str(Path(options[key]).absolute())
    return tuple(sorted(options.items()))

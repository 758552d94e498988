"""`cfgcut fuzz` runs a campaign; `report` and `case` look into one."""

import json
import re
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from . import flags

CampaignArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A campaign's folder.")]

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}
_AMOUNT = r"(\d+(?:\.\d*)?|\.\d+)"


def _duration(text: str) -> float:
    """Parses a time such as `90`, `15m` or `1h30m` into seconds."""
    if not re.fullmatch(rf"{_AMOUNT}|({_AMOUNT}[dhms])+", text):
        raise typer.BadParameter(f"{text!r} is not a time such as 90s, 15m, 1h30m or 2d")
    parts = re.findall(rf"{_AMOUNT}([dhms]?)", text)
    return sum(float(amount) * _UNITS[unit] for amount, unit in parts)


def _versus_option(word: str) -> tuple[str, str]:
    """Parses one `--versus`, which is an option or else the name of a tool."""
    (option,) = flags.target_options(None, None, [word if "=" in word else f"tool={word}"])
    return option


def fuzz(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The campaign's folder. One that exists resumes.")
    ],
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="T", help=f"{flags.TARGET_HELP} Repeatable. Default: reference."),
    ] = None,
    fault: flags.Fault = None,
    tool: flags.Tool = None,
    adapter: flags.Adapter = None,
    option: flags.Options = None,
    profile: Annotated[
        str | None,
        typer.Option(metavar="P", help="As for `gen`. Default: those that suit the target."),
    ] = None,
    blocks: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Blocks in a case. Default: it varies.")
    ] = None,
    without: flags.Without = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Default: 0.")] = None,
    guided: Annotated[
        bool | None,
        typer.Option("--guided/--unguided", help="Steer away from the causes found so far."),
    ] = None,
    seeds: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Modules of your own to mutate. Repeatable."),
    ] = None,
    versus: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PROGRAM|K=V",
            help="Another tool or option to try on each reduced case, as evidence. Repeatable.",
        ),
    ] = None,
    time: Annotated[
        float | None,
        typer.Option("--time", metavar="90s|2h", parser=_duration, help="Search this long."),
    ] = None,
    cases: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Stop when DIR has run this many.")
    ] = None,
    max_findings: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop when DIR has this many.")
    ] = None,
    no_reduce: Annotated[
        bool, typer.Option("--no-reduce", help="Leave reducing to a later run.")
    ] = False,
    known: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Only count what an open fixture explains. Repeatable."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option("-j", "--jobs", metavar="N", min=1, help="Workers. Default: one per core."),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use a Dask scheduler's workers.")
    ] = None,
    timeout: flags.Timeout = None,
    memory: flags.Memory = None,
    as_json: flags.Json = False,
) -> None:
    """Search a target for failures, and reduce each new one to a fixture.

    With no limit it runs until Ctrl-C. Exits with 1 if DIR has a failure that the known
    fixtures do not explain, and otherwise with 2 if most cases were invalid.
    """
    from ..base.errors import Trouble
    from ..compiler.ir.features import EVERY_FEATURE
    from ..fuzz.campaign.run import run_campaign
    from ..fuzz.campaign.settings import RunOptions, Settings
    from ..fuzz.campaign.summary import read_summary
    from ..fuzz.generator import features_without
    from .campaign_output import StatusLine, closing_summary, summary_fields
    from .files import notify

    names = [flags.target_spec(name).name for name in target or ()]
    settings = Settings(
        targets=tuple(dict.fromkeys(names)) or None,
        fault=flags.faults(fault),
        options=flags.target_options(tool, adapter, option) or None,
        profile=profile,
        blocks=blocks,
        seed=seed,
        guided=guided,
        seeds=tuple(str(path.absolute()) for path in seeds or ()) or None,
        features=features_without(without, EVERY_FEATURE) if without else None,
        versus=tuple(map(_versus_option, versus)) if versus else None,
    )
    options = RunOptions(
        seconds=time,
        cases=cases,
        max_findings=max_findings,
        reduce=not no_reduce,
        jobs=jobs,
        cluster=cluster,
        limits=flags.limits(timeout, memory),
        known=tuple(known or ()),
    )
    status = StatusLine(options)
    try:
        with closing(status):
            summary = run_campaign(out, settings, options, status)
        exit_status = 1 if summary.new_findings else 0
    except KeyboardInterrupt:
        print("interrupted; the same command resumes it", file=sys.stderr)
        if not status.started:
            raise typer.Exit(130) from None
        summary, exit_status = read_summary(out), 130
    if as_json:
        print(json.dumps(summary_fields(summary), indent=2))
    else:
        print(closing_summary(summary, options))
    if summary.troubles and exit_status == 0:
        raise Trouble("; ".join(summary.troubles))
    if summary.troubles and exit_status == 1:
        notify("; ".join(summary.troubles))
    raise typer.Exit(exit_status)


def report(folder: CampaignArgument) -> None:
    """Write a campaign's report.html and junit.xml, even while it runs."""
    from ..fuzz.campaign.summary import read_summary
    from ..fuzz.report.files import write_report

    print(write_report(read_summary(folder)))


def case(
    folder: CampaignArgument,
    number: Annotated[int, typer.Argument(help="Counted from 0, for each target.")],
    target: Annotated[
        str | None, typer.Option(metavar="T", help="Needed if the campaign has several.")
    ] = None,
) -> None:
    """Print any case that a campaign has run, as .cfg text."""
    from ..compiler.ir.text import render
    from ..fuzz.campaign.history import rebuild_case

    name = flags.target_spec(target).name if target else None
    print(render(rebuild_case(folder, number, name)), end="")

"""`cfgcut replay`: run fixtures again."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..base.text import counted, printable
from . import flags

if TYPE_CHECKING:
    from ..fuzz.replay import Replayed


def replay(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A fixture, or a folder of them. Default: cfgcut's."),
    ] = None,
    fault: flags.Fault = None,
    original: Annotated[
        bool, typer.Option("--original", help="Where a module passes, run its unreduced one too.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Require every fixture to pass, open ones too.")
    ] = False,
    allow_skips: Annotated[
        bool,
        typer.Option("--allow-skips", help="Accept that some fixtures cannot be run here."),
    ] = False,
    target: flags.Target = None,
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="CMD", help="Judges the fixtures of `reduce --test`. Repeatable."),
    ] = None,
    run: Annotated[
        list[str] | None,
        typer.Option(metavar="CMD", help="Judges the fixtures of `reduce --run`. Repeatable."),
    ] = None,
    miscompile: Annotated[
        list[str] | None,
        typer.Option(metavar="CMD", help="Judges those of `reduce --miscompile`. Repeatable."),
    ] = None,
    tool: flags.Tool = None,
    adapter: flags.Adapter = None,
    option: flags.Options = None,
    timeout: flags.Timeout = None,
    memory: flags.Memory = None,
    as_json: flags.Json = False,
) -> None:
    """Run fixtures again.

    For one fixture, exits with 1 if it fails. For a folder of them, exits with 1 if any fails
    that is not recorded as open. Exits with 2 if one that must pass could not be run.
    """
    from ..base.errors import UserError
    from ..corpus.store import BUILT_IN, find_fixtures
    from ..fuzz import replay as replaying
    from ..fuzz.replay import Request, Result
    from ..fuzz.replay_commands import Given
    from ..reducer.running.recorded import JudgeOption

    root = folder or BUILT_IN
    folders = find_fixtures(root)
    if not folders:
        raise UserError(f"{root}: holds no fixture (a folder with a fixture.toml)")
    spec = flags.target_spec(target, fault, tool, adapter, option)
    given = {JudgeOption.TEST: test, JudgeOption.RUN: run, JudgeOption.MISCOMPILE: miscompile}
    commands = tuple(Given(key, text) for key, texts in given.items() for text in texts or ())
    request = Request(
        target and spec.name, spec.fault, spec.options, commands, original, timeout, memory
    )
    alone, results = folders in ([root], [root.resolve()]), []
    for replayed in replaying.replay(folders, request):
        results.append(replayed)
        if alone and replayed.verdict is None:
            raise UserError(printable(_with_place(replayed)))
        if not as_json:
            _show(replayed, root, alone)
    counts = Counter(replayed.result for replayed in results)
    if as_json:
        totals = {result.name.lower(): counts[result] for result in Result}
        print(json.dumps({**totals, "fixtures": [_fields(item) for item in results]}, indent=2))
    elif not alone:
        totals_text = ", ".join(f"{counts[result]} {result}" for result in Result if counts[result])
        print(f"{counted(len(results), 'fixture')}: {totals_text}")
    if unreadable := [item for item in results if item.result is Result.UNREADABLE]:
        raise UserError(printable(_with_place(unreadable[0])))
    if counts[Result.SKIPPED] == len(results):
        raise UserError(printable(f"no fixture could be run; {_with_place(results[0])}"))
    missed = [item for item in results if item.is_missed(strict)]
    if missed and not allow_skips:
        raise UserError(
            f"{counted(len(missed), 'fixture')} that must pass could not be run, which "
            f"--allow-skips would accept; {_with_place(missed[0])}"
        )
    raise typer.Exit(
        int(bool(counts[Result.FAILED] or (counts[Result.OPEN] and (strict or alone))))
    )


def _with_place(replayed: "Replayed") -> str:
    named = str(replayed.folder) in replayed.note
    return replayed.note if named else f"{replayed.folder}: {replayed.note}"


def _show(replayed: "Replayed", root: Path, alone: bool) -> None:
    name = root if alone else replayed.folder.relative_to(root)
    note = replayed.note.partition("\n")[0]
    print(printable(f"{replayed.result:<10} {name}{note and ': '}{note}"), flush=True)
    if alone and replayed.verdict and replayed.verdict.failed:
        print(printable(replayed.verdict.detail.rstrip()))


def _fields(replayed: "Replayed") -> dict[str, object]:
    verdict = replayed.verdict
    return {
        "fixture": str(replayed.folder),
        "result": replayed.result,
        "note": replayed.note,
        "verdict": verdict and verdict.outcome,
        "checked": verdict.checked if verdict else [],
        "kind": verdict and verdict.kind,
        "signature": verdict and verdict.signature,
    }

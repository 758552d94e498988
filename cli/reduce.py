"""`cfgcut reduce`: shrink a file while it keeps failing."""

import json
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .target_options import (
    AdapterOption,
    FaultOption,
    SettingsOption,
    TargetOption,
    ToolOption,
    target_spec,
)
from .terminal import printable

if TYPE_CHECKING:
    from ..fuzz.triage.judges import Judge
    from ..reducer.document import Document, Size
    from ..reducer.result import Reduction
    from ..reducer.running.journal import Journal
    from ..reducer.running.session import Session

_DOES_NOT_FAIL, _INTERRUPTED = 3, 130


def _list_passes(wanted: bool) -> None:
    if wanted:
        from ..reducer.passes.table import PASSES

        for entry in PASSES.values():
            print(f"{entry.name:<12}{entry.summary}")
        raise typer.Exit


def reduce(
    file: Annotated[Path, typer.Argument(help="A module in any format. It is never changed.")],
    test: Annotated[
        str | None,
        typer.Option(metavar="CMD", help="A script that exits with 0 while the failure is there."),
    ] = None,
    run: Annotated[
        str | None,
        typer.Option(metavar="CMD", help="The failing tool itself, as in 'llc -O0 {}'."),
    ] = None,
    expect: Annotated[
        str | None, typer.Option(metavar="REGEX", help="The command's output must match this too.")
    ] = None,
    here: Annotated[
        bool, typer.Option("--here", help="Run the command in this folder, not a temporary one.")
    ] = False,
    target: TargetOption = None,
    fault: FaultOption = None,
    tool: ToolOption = None,
    adapter: AdapterOption = None,
    option: SettingsOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="[default: NAME.reduced.EXT]"),
    ] = None,
    fixture: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also keep the result as a fixture in DIR.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="S", min=0.001, help="For each test. [default: from the first run]"),
    ] = None,
    jobs: Annotated[
        int, typer.Option("--jobs", "-j", metavar="N", min=1, help="Tests at once; same result.")
    ] = 1,
    retries: Annotated[
        int, typer.Option(metavar="N", min=0, help="Ask a flaky test again after each refusal.")
    ] = 0,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="PASS", help="Leave a pass out. Repeatable.")
    ] = None,
    by_lines: Annotated[
        bool, typer.Option("--lines", help="Delete lines, whatever the format.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start again rather than resume an interrupted run.")
    ] = False,
    _passes: Annotated[
        bool,
        typer.Option("--list-passes", is_eager=True, callback=_list_passes, help="Print and exit."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Shrink a module while it keeps failing in the same way. Exits with 3 if it does not fail."""
    from ..reducer.errors import DoesNotFail, ReducerError
    from ..reducer.formats import lines
    from ..reducer.formats.table import read_document
    from ..reducer.reduction import check_pass_names
    from ..reducer.running.journal import Journal, digest
    from ..reducer.running.session import Session

    command, by_target = test if run is None else run, any((target, fault, tool, adapter, option))
    if (test is not None) + (run is not None) + by_target != 1:
        raise ReducerError("say what fails, with exactly one of --test, --run and --target")
    if by_target and (expect or here or by_lines):
        raise ReducerError("--expect, --here and --lines go with --test or --run")
    skipped = [name for names in skip or () for name in names.split(",")]
    check_pass_names(skipped)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)

    if by_lines:
        document: Document = lines.read(file.read_bytes())
    else:
        document = read_document(file, fallback=not by_target)
    if document.format == "lines" and not by_lines:
        _notify(f"{file} is in no format that cfgcut knows, so it is reduced by lines")
    output = output or Path(f"{file.stem}.reduced{file.suffix}")
    journal = None
    try:
        with ExitStack() as stack:
            from ..fuzz.triage import judges

            saver = judges.Output(output, file, document, _notify)
            judge: Judge
            if command is None:
                spec = target_spec(target, fault, tool, adapter, option)
                judge = stack.enter_context(judges.by_target(spec, document, timeout))
            else:
                options = judges.CommandOptions(run is not None, expect, here, timeout, retries)
                judge = stack.enter_context(judges.by_command(command, options, file, document))
            if judge.signature:
                _notify(f"keeping: {judge.signature}")
            journal = Journal(saver.folder, digest(document) + judge.identity, resume=not fresh)
            if journal.known:
                _notify(f"resuming, with {len(journal.known)} answers known (--fresh starts again)")
            judge.report_others(journal.add_other)
            session = Session(judge.test, journal, saver.save, _notify, retries, judge.first_runs)
            result = _with_progress(session, document, jobs, skipped)
            saver.finish(result.best)
            kept = (
                judge.keep(fixture, result.best, f"reduced from {file.name}") if fixture else None
            )
    except DoesNotFail as error:
        _notify(str(error))
        raise typer.Exit(_DOES_NOT_FAIL) from None
    except KeyboardInterrupt:
        saved = (
            f"; the best so far is {saver.best}, and the same command resumes" if journal else ""
        )
        _notify(f"interrupted{saved}")
        raise typer.Exit(_INTERRUPTED) from None
    (_print_json if as_json else _print_text)(result, output, kept, journal)


def _notify(message: str) -> None:
    from tqdm import tqdm

    tqdm.write(printable(f"cfgcut: {message}"), file=sys.stderr)


def _with_progress(
    session: "Session", document: "Document", jobs: int, skip: list[str]
) -> "Reduction[Document]":
    from tqdm import tqdm

    from ..reducer.result import Step

    layout = "{n} tests, {elapsed}{postfix}"
    with tqdm(bar_format=layout, disable=None, leave=False, miniters=0) as bar:

        def show(step: Step) -> None:
            bar.set_postfix_str(f"{_describe(step.size)} (after {step.name})", refresh=False)
            bar.update(session.runs - bar.n)

        return session.reduce(document, jobs, skip, show)


def _describe(size: "Size") -> str:
    if not size.blocks:
        return _count(size.instructions, "line")
    return f"{_count(size.blocks, 'block')}, {_count(size.instructions, 'instruction')}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _print_text(
    result: "Reduction[Document]", output: Path, fixture: Path | None, journal: "Journal"
) -> None:
    cost = f"{result.tests:,} tests, {result.seconds:.1f} s"
    lines = [f"{output}: {_describe(result.after)}, from {_describe(result.before)} ({cost})"]
    lines += [result.minimality, *[f"fixture: {fixture}"] * bool(fixture)]
    lines += [f"another failure, kept in {path}: {what}" for what, path in journal.others.items()]
    print(printable("\n".join(lines)))


def _print_json(
    result: "Reduction[Document]", output: Path, fixture: Path | None, journal: "Journal"
) -> None:
    def counts(size: "Size") -> dict[str, int]:
        return {"blocks": size.blocks, "instructions": size.instructions, "edges": size.edges}

    fields = {
        "tests": result.tests,
        "seconds": round(result.seconds, 3),
        "before": counts(result.before),
        "after": counts(result.after),
        "minimal": result.minimal,
        "minimality": result.minimality,
        "output": str(output),
        "fixture": fixture and str(fixture),
        "history": str(journal.history),
        "others": [{"signature": what, "path": str(path)} for what, path in journal.others.items()],
    }
    print(json.dumps(fields, indent=2))

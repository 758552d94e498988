"""`cfgcut reduce`: shrink a file while it keeps failing."""

import json
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..base.errors import UserError
from ..base.files import (
    STANDARD_OUTPUT,
    read_bytes,
    refuse_overwrite,
    require_writable,
    write_atomically,
)
from ..base.text import counted, printable
from . import flags
from .files import load_document, notify

if TYPE_CHECKING:
    from ..reducer.document import Document, Size
    from ..reducer.result import Cost, Reduction
    from ..reducer.running.journal import Journal
    from ..reducer.running.judge import Judge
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
    target: flags.Target = None,
    fault: flags.Fault = None,
    tool: flags.Tool = None,
    adapter: flags.Adapter = None,
    option: flags.Options = None,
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
    stats: Annotated[
        bool, typer.Option("--stats", help="Say what each pass cost and won, on standard error.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Stop at a candidate that its own verifier refuses.")
    ] = False,
    _passes: Annotated[
        bool,
        typer.Option("--list-passes", is_eager=True, callback=_list_passes, help="Print and exit."),
    ] = False,
    as_json: flags.Json = False,
) -> None:
    """Shrink a module while it keeps failing in the same way. Exits with 3 if it does not fail."""
    from ..reducer.errors import DoesNotFail, InvalidCandidate, ReducerError
    from ..reducer.formats import lines
    from ..reducer.reduction import check_pass_names
    from ..reducer.running.command import Command
    from ..reducer.running.external import ExternalTest
    from ..reducer.running.journal import Journal, digest
    from ..reducer.running.output import Output
    from ..reducer.running.session import Session

    command, by_target = test if run is None else run, any((target, fault, tool, adapter, option))
    if (test is not None) + (run is not None) + by_target != 1:
        raise ReducerError("say what fails, with exactly one of --test, --run and --target")
    if by_target and (expect or here or by_lines):
        raise ReducerError("--expect, --here and --lines go with --test or --run")
    if as_json and output == STANDARD_OUTPUT:
        raise ReducerError("--json and `-o -` both want standard output; choose one")
    skipped = [name for names in skip or () for name in names.split(",")]
    check_pass_names(skipped)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)

    saved, output = read_bytes(file), output or Path(f"{file.stem}.reduced{file.suffix}")
    original = (
        lines.read(saved, str(file)) if by_lines else load_document(file, saved, not by_target)
    )
    if original.format == "lines" and not by_lines:
        notify(f"{file} is in no format that cfgcut knows, so it is reduced as text")
    saver, journal = Output(output, file, notify), None
    _check_fixture(fixture, original)
    try:
        with ExitStack() as stack:
            judge: Judge
            if command is None:
                from ..targets.table import files_of
                from ..targets.triage.diagnosis import warn_if_broken
                from ..targets.triage.failure_test import failure_test

                spec = flags.target_spec(target, fault, tool, adapter, option)
                refuse_overwrite(output, *files_of(spec))
                judge = stack.enter_context(failure_test(spec, original, timeout, retries))
                if not judge.hangs:
                    warn_if_broken(judge.worker, notify)
                document = judge.with_named_recipe(original)
            else:
                runner = stack.enter_context(closing(Command(command, file.name, here)))
                judge = ExternalTest(runner, run is not None, expect, timeout, notify)
                refuse_overwrite(output, *judge.files)
                document = judge.start(original, retries, saved)
                _check_fixture(fixture, document)
            if judge.signature:
                notify(f"keeping: {judge.signature}")
            saver.begin(document, judge.identity(), _converter(document, file, output))
            journal = Journal(saver.folder, digest(document) + judge.identity(), resume=not fresh)
            if journal.known:
                notify(f"resuming, with {len(journal.known)} answers known (--fresh starts again)")
            session = Session(judge, journal, saver.save, notify, retries, strict)
            result = _with_progress(session, document, jobs, skipped)
            result = replace(result, best=saver.finish(result.best, session.holds))
            if test is not None and set(journal.known.values()) == {True}:
                notify("the test accepted every candidate; does it read its input?")
            if fixture:
                from ..corpus.fixture import fixture_of
                from ..corpus.store import add_fixture

                origin, facts = f"reduced from {file.name}", judge.facts(result.best)
                fixture = add_fixture(fixture, fixture_of(original, result.best, origin, **facts))
    except DoesNotFail as error:
        notify(str(error))
        raise typer.Exit(_DOES_NOT_FAIL) from None
    except InvalidCandidate as error:
        write_atomically(kept := saver.folder / f"invalid.{document.format}", error.data)
        raise ReducerError(f"{error}; it is kept in {kept}") from None
    except KeyboardInterrupt:
        rest = f"; the best so far is {saver.best}, and the same command resumes" if journal else ""
        notify(f"interrupted{rest}")
        raise typer.Exit(_INTERRUPTED) from None
    if stats:
        _print_costs(session.costs)
    with redirect_stdout(sys.stderr if output == STANDARD_OUTPUT else sys.stdout):
        (_print_json if as_json else _print_text)(result, output, fixture, journal)


def _check_fixture(corpus: Path | None, document: "Document") -> None:
    if corpus and document.format == "lines":
        raise UserError("a fixture holds a module, and this file is reduced by lines")
    if corpus:
        require_writable(corpus)


def _converter(
    document: "Document", file: Path, output: Path
) -> "Callable[[Document], bytes] | None":
    """If the output has another format's extension."""
    suffix, unchanged = output.suffix.lower(), (f".{document.format}", file.suffix.lower())
    if suffix in unchanged or document.format == "lines":
        return None
    from ..targets.convert import convert, keeps_code
    from ..targets.forms import FORMS

    if suffix not in FORMS:
        return None
    if not keeps_code(document, suffix):
        notify(f"{output} keeps only the shape; the tested file is in {output}.work")
    return partial(convert, suffix=suffix)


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
        return counted(size.instructions, "line")
    return f"{counted(size.blocks, 'block')}, {counted(size.instructions, 'instruction')}"


def _print_costs(costs: "dict[str, Cost]") -> None:
    row = "{:<12}{:>7}{:>9}{:>7}{:>8}{:>14}".format
    print(row("pass", "tests", "seconds", "steps", "blocks", "instructions"), file=sys.stderr)
    for name, cost in costs.items():
        won = (cost.steps, cost.blocks, cost.instructions)
        print(row(name, cost.tests, f"{cost.seconds:.2f}", *won), file=sys.stderr)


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
    from ..reducer.running.journal import HISTORY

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
        "history": str(journal.folder and journal.folder / HISTORY),
        "others": [{"signature": what, "path": str(path)} for what, path in journal.others.items()],
    }
    print(json.dumps(fields, indent=2))

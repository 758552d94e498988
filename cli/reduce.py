"""`cfgcut reduce`: shrink a file while it keeps failing."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..base.errors import UserError
from ..base.files import STANDARD_OUTPUT, require_writable
from ..base.guard import Guard
from ..base.progress import Progress
from . import flags
from .files import load_document, notify
from .reduction_output import describe, print_costs, print_json, print_text

if TYPE_CHECKING:
    from ..reducer.document import Document
    from ..reducer.meaning.outputs import OutputKind
    from ..reducer.result import Step
    from ..reducer.running.request import Outcome, Request

_DOES_NOT_FAIL, _INTERRUPTED = 3, 130


def _list_passes(wanted: bool) -> None:
    if wanted:
        from ..reducer.passes.table import PASSES

        for entry in PASSES.values():
            print(f"{entry.name:<12}{entry.summary}")
        raise typer.Exit


def reduce(
    file: Annotated[
        Path,
        typer.Argument(
            help="A module, a log, clang's crash reproducer, or a folder of Luisa's dumps. "
            "It is never changed."
        ),
    ],
    test: Annotated[
        str | None,
        typer.Option(metavar="CMD", help="A script that exits with 0 while the failure is there."),
    ] = None,
    run: Annotated[
        str | None,
        typer.Option(metavar="CMD", help="The failing tool itself, as in 'llc -O0 {}'."),
    ] = None,
    miscompile: Annotated[
        str | None,
        typer.Option(
            metavar="CMD",
            help="It prints LLVM IR, SPIR-V, assembly or an object that computes something else.",
        ),
    ] = None,
    scratch: flags.Scratch = None,
    keep_defined: Annotated[
        bool,
        typer.Option("--keep-defined", help="Test only candidates that are defined and end."),
    ] = False,
    entry: flags.Entry = None,
    given: flags.Input = None,
    witness: Annotated[
        Path | None,
        typer.Option(metavar="FILE.json", help="Also save the failing input, for --input."),
    ] = None,
    isolate: Annotated[
        bool, typer.Option("--isolate", help="Cut opt, llc or spirv-opt down to the guilty pass.")
    ] = False,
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
    lit: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Also write the result as a lit test.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="S", min=0.001, help="For each test. [default: from the first run]"),
    ] = None,
    memory: flags.Memory = None,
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
    """Shrink a module while it keeps failing in the same way.

    Exits with 3 if the input was judged and does not fail, and with 2 if it could not be judged.
    """
    from ..reducer.meaning.given import read_inputs
    from ..reducer.running.request import Request
    from ..targets.triage.reducing import open_target

    if as_json and output == STANDARD_OUTPUT:
        raise UserError("--json and `-o -` both want standard output; choose one")
    if lit == STANDARD_OUTPUT:
        raise UserError("--lit needs the name of a file or a folder")
    by_target = any((target, fault, tool, adapter, option))
    if memory and not by_target:
        raise UserError("--memory goes with --target")
    if witness and miscompile is None and scratch is None:
        raise UserError("--witness goes with --miscompile or --scratch")
    opener = None
    if by_target:
        spec = flags.target_spec(target, fault, tool, adapter, option)
        opener = partial(open_target, spec, flags.limits(timeout, memory), retries, notify)
    request = Request(
        file=file,
        output=output,
        test=test,
        run=run,
        miscompile=miscompile,
        target=opener,
        scratch=scratch,
        entry=entry,
        inputs=read_inputs(given),
        output_kinds=_output_kinds() if miscompile else (),
        keep_defined=keep_defined,
        expect=expect,
        here=here,
        isolate=isolate,
        by_lines=by_lines,
        timeout=timeout,
        jobs=jobs,
        retries=retries,
        skip=[name for names in skip or () for name in names.split(",")],
        fresh=fresh,
        strict=strict,
        wants_facts=bool(fixture or lit),
    )
    with Guard() as guard:
        if given:
            guard.protect(Path(given), role="the file of --input")
        if witness:
            guard.claim(witness)
        if fixture:
            require_writable(fixture)
            guard.protect(fixture, role="the folder of fixtures")
        if lit:
            from ..corpus.export.placing import claim_place

            claim_place(lit, guard)
        outcome = _reduce(request, guard)
        written = _keep(outcome, file, fixture, lit, guard) if fixture or lit else {}
        if witness and outcome.witness:
            guard.write(witness, f"{outcome.witness.input_text}\n".encode())
            written["input"] = witness
    if stats:
        print_costs(outcome.costs)
    with redirect_stdout(sys.stderr if output == STANDARD_OUTPUT else sys.stdout):
        if as_json:
            print_json(outcome, written)
        else:
            print_text(outcome, written)


def _output_kinds() -> "Sequence[OutputKind]":
    from ..targets.outputs import OUTPUT_KINDS

    return OUTPUT_KINDS


def _reduce(request: "Request", guard: Guard) -> "Outcome":
    """Runs the reduction under a progress bar, or with lines of progress if there is no terminal.
    Turns its end into an exit status if it has no result."""
    from tqdm import tqdm

    from ..reducer.errors import DoesNotFail
    from ..reducer.running.job import Job
    from ..reducer.running.judge import NotJudged

    def show(step: "Step", tests: int) -> None:
        state = f"{describe(step.size)} (after {step.name})"
        if bar.disable:
            progress(f"{tests:,} tests, {state}")
        else:
            bar.set_postfix_str(state, refresh=False)
            bar.update(tests - bar.n)

    progress = Progress(notify)
    job = Job(request, guard, notify, load_document, _converter, show)
    layout = "{n} tests, {elapsed}{postfix}"
    try:
        with tqdm(bar_format=layout, disable=None, leave=False, miniters=0) as bar:
            return job.run()
    except NotJudged:
        raise
    except DoesNotFail as error:
        notify(str(error))
        raise typer.Exit(_DOES_NOT_FAIL) from None
    except KeyboardInterrupt:
        if job.best:
            notify(f"interrupted; the best so far is {job.best}, and the same command resumes")
        else:
            notify("interrupted")
        raise typer.Exit(_INTERRUPTED) from None


def _keep(
    outcome: "Outcome", file: Path, corpus: Path | None, lit: Path | None, guard: Guard
) -> dict[str, Path]:
    """Writes the fixture and the lit test that were asked for, and gives their paths."""
    from ..corpus.export.lit import as_lit
    from ..corpus.export.placing import export_to, place
    from ..corpus.fixture import fixture_of
    from ..corpus.redacting import redacted
    from ..corpus.store import add_fixture

    origin, best = f"reduced from {file.name}", outcome.reduction.best
    fixture, variables = redacted(fixture_of(outcome.original, best, origin, **outcome.facts))
    if variables:
        notify(f"these are not saved, so the saved test needs them set: {', '.join(variables)}")
    written = {}
    if corpus:
        written["fixture"] = add_fixture(corpus, fixture, privacy=guard.privacy)
    if lit:
        exported = export_to(lit, as_lit, fixture, fixture.guilty or fixture.default_name)
        written["lit"] = place(exported, lit, guard, outcome.set_aside)[0]
    return written


def _converter(
    document: "Document", file: Path, output: Path
) -> Callable[["Document"], bytes] | None:
    """Returns what converts the result, if the output's extension is another format's."""
    suffix, unchanged = output.suffix.lower(), (f".{document.format}", file.suffix.lower())
    if suffix in unchanged or document.format == "lines":
        return None
    from ..fuzz.convert import convert, keeps_code
    from ..targets.forms import FORMS

    if suffix not in FORMS:
        return None
    if not keeps_code(document, suffix):
        notify(f"{output} keeps only the shape; the tested file is in {output}.work")
    return partial(convert, suffix=suffix)

"""What `cfgcut run` and `cfgcut check --scratch` print of a capture, which is interpreted."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..base.errors import UserError
from ..base.progress import Progress
from ..base.text import printable
from .files import load_document, notify

if TYPE_CHECKING:
    from ..reducer.document import Document
    from ..reducer.meaning.interface import Meaning
    from ..reducer.meaning.runs import Run

_PASSES, _FAILS = 0, 1


def run_capture(
    document: "Document", entry: str | None, given: str | None, seed: int, steps: int, as_json: bool
) -> int:
    """Runs a capture on each given input, or on the one of a seed, and returns the exit status."""
    from ..reducer.meaning.given import GivenInput, read_inputs
    from ..reducer.meaning.runs import End, flaw_of, why_unjudged
    from ..reducer.meaning.table import meaning_of

    meaning = meaning_of(document, entry, "besides a .cfg module, `cfgcut run`")
    inputs = [*map(meaning.checked, read_inputs(given))] or [GivenInput(seed)]
    runs = [meaning.run(each, steps) for each in inputs]
    flawed = [run for run in runs if meaning.objection(run)]
    wrong = [run for run in flawed if flaw_of(run) in (End.UNDEFINED, End.RUNNING)]
    if flawed and not wrong:
        raise UserError(why_unjudged(flawed[0], meaning.entry, meaning.objection(flawed[0])))
    if as_json:
        records = [_record(meaning, run) for run in runs]
        print(json.dumps(records[0] if len(records) == 1 else records))
    else:
        print(printable("\n\n".join("\n".join(_lines(meaning, run)) for run in runs)))
    return _FAILS if wrong else _PASSES


def _record(meaning: "Meaning[Any]", run: "Run") -> dict[str, Any]:
    objection = meaning.objection(run)
    return {
        "entry": meaning.entry,
        "defined": objection is None,
        "cause": objection,
        "place": (run.place or None) if objection else None,
        **meaning.account(run)._asdict(),
        "steps": run.steps,
        "input": meaning.input_of(run).as_json(),
    }


def _lines(meaning: "Meaning[Any]", run: "Run") -> list[str]:
    from ..reducer.meaning.report import input_lines
    from ..reducer.meaning.runs import flaw_of

    account = meaning.account(run)
    lines = input_lines(meaning.entry, account)
    lines += [f"calls {call}" for call in account.calls]
    lines += [f"prints {line}" for line in account.printed.splitlines()]
    if objection := meaning.objection(run):
        place = f", in {run.place}" if run.place else ""
        return [*lines, f"{meaning.entry} {flaw_of(run).value}: it {objection}{place}"]
    return [
        *lines,
        *(f"leaves {at} = {value}" for at, value in account.writes.items()),
        account.end,
    ]


def check_scratch(
    file: Path,
    name: str,
    entry: str | None,
    given: str | None,
    required: Collection[str],
    as_json: bool,
) -> int:
    """Looks for stale words in a buffer of a capture, and returns the exit status."""
    from ..reducer.meaning.given import read_inputs
    from ..reducer.meaning.stale import Scratch, search_scratch
    from ..reducer.meaning.table import meaning_of
    from ..reducer.running.scratch import signature_of
    from ..targets.verdict import Check, Kind, Outcome, Verdict, failure

    meaning = meaning_of(load_document(file), entry, "--scratch")
    scratch = Scratch(meaning, name)
    search = search_scratch(scratch, read_inputs(given), Progress(notify))
    stale = scratch.fewest(search.witnesses[0]) if search.witnesses else None
    if stale:
        signature, place = signature_of(meaning.entry, name), stale.words[0].read.place
        verdict = failure(Kind.REPLAY_MISMATCH, signature, str(stale), place)
    else:
        verdict = Verdict(Outcome.PASS, detail=search.agreement(f"whatever {name} holds,"))
    verdict = verdict.resting_on([Check.RAN], {})
    verdict.require(required)
    if as_json:
        words = stale.words if stale else ()
        fields = {
            **verdict.fields(),
            "stale": [{"offset": word.offset, "mask": word.mask} for word in words],
            "reads": [{"offset": word.offset, **word.read._asdict()} for word in words],
            "witness": stale.report.as_json() if stale else None,
        }
        print(json.dumps(fields, indent=2))
    else:
        head = f"fail: {verdict.kind}: {verdict.signature}" if stale else "pass"
        print(printable(f"{head}\n{verdict.detail}"))
    return _FAILS if stale else _PASSES

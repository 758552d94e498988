"""`cfgcut verify`: the structure verifier and the other gates, on a file alone."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..base.text import printable
from . import flags
from .files import load_document, load_module

if TYPE_CHECKING:
    from ..compiler.oracle.verifier import Verification
    from ..reducer.document import Document
    from ..targets.oracles.gates.promises import Gate
    from ..targets.verdict import Verdict


def verify(
    file: Annotated[Path, typer.Argument(help="A .cfg, .xir, .spv or .spvasm file.")],
    gate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="G",
            help="Try this gate in place of `structure`: payload, growth or fixed-point. "
            "Repeatable.",
        ),
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option("--input", metavar="FILE", help="What FILE was made from, for those gates."),
    ] = None,
    same_as: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.cfg",
            help="In place of `structure`, run the .cfg or XIR and compare it with this module.",
        ),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Check that a file's control flow is structured.

    Exits with 1 if it is not, and with 2 if the file cannot be read.
    """
    from ..targets.oracles.gates.files import first_breach, gates_named
    from ..targets.oracles.gates.promises import Gate, structure_breach
    from ..targets.oracles.gates.structure import verify_document
    from ..targets.verdict import PASSED

    gates = gates_named(gate or (() if same_as else [Gate.STRUCTURE]))
    comparisons = [each for each in gates if each is not Gate.STRUCTURE]
    if bool(comparisons) != bool(source):
        cause = "goes with --gate payload, growth or fixed-point, and they need it"
        raise typer.BadParameter(cause, param_hint="--input")
    verdict, found = PASSED, None
    if gates:
        document = load_document(file)
        before = _load_input(source, document, comparisons) if source else None
        found = verify_document(document) if Gate.STRUCTURE in gates else None
        breach = (found and structure_breach(found)) or first_breach(comparisons, before, document)
        verdict = breach.verdict() if breach else PASSED
    if same_as and not verdict.failed:
        verdict = _compare_runs(file, same_as)
    if as_json:
        fields = {"verdict": verdict.outcome, "signature": verdict.signature}
        print(json.dumps(fields | {"detail": verdict.detail} | _fields(found), indent=2))
    elif verdict.failed:
        # This form of line is what `reduce --run` takes for a tool's signature.
        print(printable(f"error: {verdict.signature}\n{verdict.detail.rstrip()}"))
    else:
        print(f"pass\n{found}" if found else "pass")
    raise typer.Exit(int(verdict.failed))


def _fields(found: "Verification | None") -> dict[str, object]:
    if found is None:
        return {}
    violations = [{"rule": v.rule, "block": v.label, "cause": v.cause} for v in found.violations]
    return {
        "counters": found.counters,
        "boundary_conditionals": found.boundary_conditionals,
        "violations": violations,
    }


def _load_input(source: Path, output: "Document", gates: "Sequence[Gate]") -> "Document":
    from ..base.errors import UserError
    from ..targets.oracles.gates.files import objection

    document = load_document(source)
    for gate in gates:
        if cause := objection(gate, document.format, output.format):
            raise UserError(f"the gate {gate} {cause}")
    return document


def _compare_runs(file: Path, meaning: Path) -> "Verdict":
    from ..base.errors import UserError
    from ..base.files import read_bytes
    from ..targets.runners.interp import Interp, judge_output
    from ..targets.verdict import Verdict

    runner, module = Interp(), load_module(meaning)
    if file.suffix.lower() not in runner.suffixes:
        raise UserError(f"{file}: --same-as runs only {' and '.join(runner.suffixes)} files")
    if isinstance(wanted := runner.expect(module), Verdict):
        raise UserError(f"{meaning}: nothing can be compared with it: {wanted.detail}")
    return judge_output(read_bytes(file), file.suffix.lower(), module, wanted)

"""Runs a `.cfg` file that a user's compiler wrote, in the interpreter."""

import re
from collections.abc import Sequence

from ...compiler.errors import InvalidModule
from ...compiler.ir.text import parse
from ...reducer.symptoms import normalise
from ..chain.batch import Batch, Case
from ..chain.runner import Runner, wrong_result
from ..oracles.expectation import Expectation, expect
from ..verdict import PASSED, Check, Kind, Verdict, failure


class Interp(Runner):
    name = "interp"
    suffixes = (".cfg",)
    checks = (Check.VALIDATED, Check.RAN)

    def judge(self, batches: Sequence[Batch]) -> dict[Case, Verdict]:
        verdicts = {b.cases[0]: _judge(b.data, b.cases[0].expectation) for b in batches}
        return {case: verdict for case, verdict in verdicts.items() if verdict.failed}


def _judge(output: bytes, wanted: Expectation) -> Verdict:
    try:
        module = parse(output.decode(errors="replace"), "output.cfg")
    except InvalidModule as error:
        cause = normalise(re.sub(r"`[^`]*`|'[^']*'", "_", error.cause))
        return failure(Kind.INVALID_OUTPUT, f"invalid module: {cause}", str(error))
    if set(module.buffers) != set(wanted.buffers):
        return failure(Kind.INVALID_OUTPUT, "the output has other buffers than the input")
    found = expect(module, wanted.instances, fuel=1_000 + 100 * wanted.steps)
    wrong = found.detail if isinstance(found, Verdict) else wanted.difference(found.outputs)
    return wrong_result(wrong) if wrong else PASSED

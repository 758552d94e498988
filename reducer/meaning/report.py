"""Shows a witness to the user, as text or as JSON."""

import json
import shlex
from dataclasses import dataclass
from typing import Any

from .given import GivenInput, inputs_as_text
from .interface import Meaning
from .runs import MOST_LISTED, Account, Witness, listed

_LONGEST_PRINTED_INPUT = 1_000
"""An input of more characters than this would bury the rest of the report. It is still saved."""


@dataclass(frozen=True, slots=True)
class WitnessReport:
    """A witness, with the meaning of its source, which has the words for its runs."""

    source: Meaning[Any]
    witness: Witness[Any]
    other_input: GivenInput | None = None
    """That of the second run, if the same module ran on two inputs."""

    @property
    def inputs(self) -> list[GivenInput]:
        """The input that shows the difference, or the two."""
        first = self.source.input_of(self.witness.before)
        return [first, self.other_input] if self.other_input else [first]

    @property
    def input_text(self) -> str:
        """The same, as `--input` takes it."""
        return inputs_as_text(self.inputs)

    def as_json(self) -> dict[str, Any]:
        witness, difference = self.witness, self.witness.difference
        before = self.source.account(witness.before)
        after = Account((), {}, difference.after)
        if witness.after is not witness.before:
            after = self.source.account(witness.after)
        calls = list(after.calls[: len(before.calls) + MOST_LISTED])
        return {
            "entry": self.source.entry,
            "arguments": list(before.arguments),
            "reads": dict(before.reads),
            "difference": difference.what,
            "before": {"value": difference.before, "end": before.end, "calls": list(before.calls)},
            "after": {"value": difference.after, "end": after.end, "calls": calls},
            "input": json.loads(self.input_text),
        }

    def __str__(self) -> str:
        facts = self.as_json()
        lines = input_lines(self.source.entry, self.source.account(self.witness.before))
        lines.append(f"differs in {facts['difference']}:")
        for side in ("before", "after"):
            value, end, calls = facts[side].values()
            how = "" if end.endswith(value) else f" ({end})"
            lines.append(f"  {side + ':':<8}{value}{how}")
            if calls:
                lines.append(f"          calls {listed(calls)}")
        before = self.witness.before
        is_empty = before.given.is_drawn and self.source.takes_nothing(before)
        if not is_empty and len(self.input_text) <= _LONGEST_PRINTED_INPUT:
            lines.append(f"again with: --input {shlex.quote(self.input_text)}")
        return "\n".join(lines)


def input_lines(entry: str, account: Account) -> list[str]:
    """Returns the lines that say what a run was given."""
    lines = [f"inputs: {entry}({', '.join(account.arguments)})"]
    if reads := [f"{name} = {value}" for name, value in account.reads.items()]:
        lines.append(f"  with {listed(reads)}")
    return lines

"""Second opinions: which part of a chain is at fault when its output computes the wrong thing.

An opinion runs the same case again with one part replaced or turned off. If the result is then
right, that part is guilty. If it is wrong in the same way, that part is cleared.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ...base.errors import UserError
from ..forms import Form
from ..verdict import PASSED, Verdict
from .batch import Batch
from .routes import Route, Router
from .runner import Runner

DRIVER = "the driver"


@dataclass(frozen=True, slots=True)
class Opinion:
    change: str
    """What it does otherwise, as the start of a sentence."""
    route: Route
    runner: Runner
    form: Form | None = None
    """The form to write the case in, if not its own."""
    independent: bool = True
    """It shares no code with the suspect. Only then does the same failure clear that."""
    is_fallback: bool = False
    """It changes more than the suspect, so it is asked only if no earlier one ran the case."""

    def on(self, router: Router, batch: Batch) -> Verdict | None:
        """Returns the verdict on the changed run, or None if the case does not get to run."""
        try:
            (own,) = Batch.of(self.form, batch.cases) if self.form else [batch]
        except UserError:  # the form lacks something, such as barriers
            return None
        verdict = router.with_runner(self.runner).alone(own, self.route)
        ran = verdict.failure and verdict.failure.stage == self.runner.name
        return verdict if ran or verdict == PASSED else None


@dataclass(frozen=True, slots=True)
class Suspect:
    name: str
    opinions: Sequence[Opinion]
    likely: bool = False
    """Until an opinion clears it, no later suspect can be found guilty."""


def consult(
    router: Router, batch: Batch, failure: Verdict, suspects: Sequence[Suspect]
) -> tuple[str, str]:
    """Returns the guilty part's name, which is empty if nothing can tell, and the evidence."""
    said = []
    for suspect in suspects:
        is_answered = False
        for opinion in suspect.opinions:
            if opinion.is_fallback and is_answered:
                continue
            if (verdict := opinion.on(router, batch)) == PASSED:
                said.append(f"{opinion.change}, the result is right.")
                return suspect.name, "\n".join([f"Guilty: {suspect.name}.", *said])
            if verdict is None:
                said.append(f"{opinion.change}, the case does not get as far as running.")
                continue
            is_answered = True
            is_same = verdict.kind is failure.kind and verdict.detail == failure.detail
            said.append(
                f"{opinion.change}, it fails in {'the same' if is_same else 'another'} way."
            )
            if is_same and opinion.independent:
                break
        else:
            said.append(f"Nothing here could clear {suspect.name}.")
            if suspect.likely:
                break
    return "", "\n".join(["cfgcut could not tell which part is at fault.", *said])

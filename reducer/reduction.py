"""Runs the passes, from coarse to fine, until no single move gives a smaller failing document.

The opening passes run once. After them the graph is reduced before the payload, and a refused move
is not tried again. When nothing is left to try, the *thorough rounds* begin: each forgets the
refusals, and lets the costly passes join in. The reduction ends when such a round gains nothing.
`passes/table.py` has the phases and the reasons for their order.
"""

from collections.abc import Callable, Collection

from .errors import DoesNotFail, ReducerError
from .passes.table import COSTLY, GRAPH, OPENING, PASSES, PAYLOAD, SELDOM, Phase
from .result import Cost, D, Reduction, Step
from .search import OutOfBudget, Search


def reduce(
    document: D,
    test: Callable[[D], bool],
    *,
    jobs: int = 1,
    skip: Collection[str] = (),
    max_tests: int | None = None,
    max_seconds: float | None = None,
    on_step: Callable[[D, Step], None] | None = None,
    on_test: Callable[[int], None] | None = None,
    costs: dict[str, Cost] | None = None,
    strict: bool = False,
) -> Reduction[D]:
    """Shrinks a document while `test` stays true of it, and returns the smallest that it found.

    - `jobs` is the number of threads that call the test. It does not change the result.
    - `skip` names the passes to leave out.
    - `max_tests` and `max_seconds` end the reduction early, with the best document so far.
    - `on_step` is called with the input and then with each new best document, and `on_test` with
      the count of tests after each answer.
    - `costs` gains what each pass took and won, under its name.
    - `strict` verifies each candidate before the test sees it, and raises `InvalidCandidate` for
      one that is invalid.

    Raises `DoesNotFail` if `test` is false of the input.
    """
    check_pass_names(skip)
    check = None
    if strict:
        from .formats import verifiers

        verifiers.require_valid_input(document)
        check = verifiers.require_valid
    search = Search(document, test, jobs, max_tests, max_seconds, on_step, on_test, check)
    try:
        if not search.input_fails():
            raise DoesNotFail("the input does not fail the test")
        _run_all(search, skip, {} if costs is None else costs)
        minimal, minimality = True, _minimality(search, skip)
    except OutOfBudget:
        minimal, minimality = False, "The budget ran out, so the result may not be minimal."
    except BaseException:
        search.close(wait=False)
        raise
    search.close(wait=True)
    return Reduction(
        best=search.smallest,
        before=document.size(),
        tests=search.tests,
        seconds=search.seconds,
        history=tuple(search.history),
        minimal=minimal,
        minimality=minimality,
    )


def check_pass_names(names: Collection[str]) -> None:
    """Raises `ReducerError` if a name is not that of a pass."""
    for name in names:
        if name not in PASSES:
            raise ReducerError(f"there is no pass {name!r}; the passes are {', '.join(PASSES)}")


def _run_all(search: Search[D], skip: Collection[str], costs: dict[str, Cost]) -> None:
    def run_phase(phase: Phase) -> bool:
        """Runs each pass once, and says whether the document got smaller."""
        steps = len(search.history)
        for entry in phase:
            if entry.name not in skip:
                with search.running(entry.name, costs.setdefault(entry.name, Cost())):
                    entry.run(search)
        return len(search.history) > steps

    def run_to_fixed_point(*phases: Phase) -> None:
        """Runs the phases in order, and goes back to the first whenever one gains."""
        while any(run_phase(phase) for phase in phases):
            pass

    run_phase(OPENING)
    run_to_fixed_point(GRAPH, PAYLOAD, SELDOM)
    search.thorough = True
    while True:
        steps = len(search.history)
        search.forget_refusals()
        # A gain most often makes room for another of its kind, so that kind goes first.
        if PASSES.get(search.history[-1].name) in (*GRAPH, *COSTLY):
            run_to_fixed_point(GRAPH, PAYLOAD, SELDOM, COSTLY)
        else:
            run_to_fixed_point(PAYLOAD, GRAPH, SELDOM, COSTLY)
        if len(search.history) == steps:
            return


def _minimality(search: Search[D], skip: Collection[str]) -> str:
    """Says what a finished reduction has shown, and which moves it did not try."""
    sentence = "No single move of cfgcut's gives a smaller file that still fails."
    if search.withheld:
        kinds = " or ".join(change.value for change in search.withheld)
        sentence += f" Moves that {kinds} were left out, as the test refused each that was tried."
    if skip:
        sentence += f" These passes were skipped: {', '.join(sorted(skip))}."
    return sentence

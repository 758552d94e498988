"""Runs the passes, from coarse to fine, until no single move still fails.

The opening passes run once. After them the graph settles before the payload is touched, and a
refused move is not tried again. When nothing is left to try, the refusals are forgotten and the
costly passes join in. The reduction ends when such a thorough round gains nothing.
"""

from collections.abc import Callable, Collection, Sequence

from .errors import DoesNotFail, ReducerError
from .passes.table import COSTLY, GRAPH, OPENING, PASSES, PAYLOAD, SELDOM, Pass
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
    """Shrinks a document while `test` stays true of it. `DoesNotFail` if it is false at first.

    With several `jobs` the test is called from that many threads, and the result is the same.
    `on_step` sees the input and then each new best; `on_test` gets the count of tests so far.
    What each pass takes and wins is added to `costs`, under its name. With `strict`, a candidate
    that its format's verifier refuses raises `InvalidCandidate` before the test sees it.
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
    for name in names:
        if name not in PASSES:
            raise ReducerError(f"there is no pass {name!r}; the passes are {', '.join(PASSES)}")


def _run_all(search: Search[D], skip: Collection[str], costs: dict[str, Cost]) -> None:
    def gains(passes: Sequence[Pass]) -> bool:
        steps = len(search.history)
        for entry in passes:
            if entry.name not in skip:
                with search.running(entry.name, costs.setdefault(entry.name, Cost())):
                    entry.run(search)
        return len(search.history) > steps

    def settle(*tiers: Sequence[Pass]) -> None:
        """A tier runs only when those before it have nothing left to gain."""
        while any(map(gains, tiers)):
            pass

    gains(OPENING)
    settle(GRAPH, PAYLOAD, SELDOM)
    search.thorough, steps = True, 0
    while steps < len(search.history):
        steps = len(search.history)
        search.forget_refusals()
        # One gain most often makes room for another of its kind.
        was_graph = PASSES.get(search.history[-1].name) in (*GRAPH, *COSTLY)
        settle(*((GRAPH, PAYLOAD) if was_graph else (PAYLOAD, GRAPH)), SELDOM, COSTLY)


def _minimality(search: Search[D], skip: Collection[str]) -> str:
    sentence = "No single move of cfgcut's gives a smaller file that still fails."
    if search.withheld:
        kinds = " or ".join(change.value for change in search.withheld)
        sentence += f" Moves that {kinds} were left out, as the test refused each that was tried."
    if skip:
        sentence += f" These passes were skipped: {', '.join(sorted(skip))}."
    return sentence

from random import Random
from types import SimpleNamespace

import pytest

from cfgcut.fuzz.campaign.cases import CasePlan
from cfgcut.fuzz.campaign.search import CaseResult, SearchResult
from cfgcut.fuzz.campaign.stream import Stream
from cfgcut.targets.target import TargetSpec
from cfgcut.targets.verdict import PASSED, Kind, failure
from cfgcut.targets.workers.protocol import TargetInfo


def stream_of(first, end):
    plan = CasePlan(0, ("loops",), None)
    history = SimpleNamespace(
        recorded=first, guided=False, blocks=None, draw=lambda n: plan.case(n, [], 0)
    )
    return Stream(TargetSpec(), TargetInfo("", 16, 1.0, (), ()), history, {}, first, end)


@pytest.mark.parametrize("seed", range(5))
def test_ranges_that_end_early_and_out_of_order_are_recorded_once_and_in_order(seed):
    rng, stream, running, recorded = Random(seed), stream_of(7, 500), [], []
    while not stream.complete:
        while len(running) < 4 and stream.has_work:
            running.append(stream.next_job())
        job = running.pop(rng.randrange(len(running)))
        searched = SearchResult([CaseResult(PASSED)] * rng.randint(1, len(job.cases)), rng.random())
        for done, outcome in stream.accept(job, searched):
            recorded += [case.number for case in done.cases[: len(outcome.results)]]
    assert recorded == list(range(7, 500))


@pytest.mark.parametrize(("deaths", "batch_size"), [(0, 16), (3, 1)])
def test_batches_shrink_for_a_target_that_often_dies(deaths, batch_size):
    stream = stream_of(0, None)
    job = stream.next_job()
    list(stream.accept(job, SearchResult([CaseResult(PASSED)] * len(job.cases), 1.0, deaths)))
    assert stream.next_job().batch_size == batch_size


def test_a_failure_behind_a_range_that_ended_early_is_a_gap_until_that_is_run():
    stream = stream_of(0, None)
    first, second = stream.next_job(), stream.next_job()
    list(stream.accept(first, SearchResult([CaseResult(PASSED)], 1.0)))
    assert not stream.has_gap
    assert not list(
        stream.accept(second, SearchResult([CaseResult(failure(Kind.CRASH, "x"))], 1.0))
    )
    assert stream.has_gap and stream.unrecorded == 1
    rest = stream.next_job()
    recorded = list(stream.accept(rest, SearchResult([CaseResult(PASSED)] * len(rest.cases), 1.0)))
    assert [job for job, _ in recorded] == [rest, second] and not stream.has_gap

"""Reductions that are interrupted, and tests that are flaky, change, or wait for a hang."""

import hashlib
from itertools import count
from pathlib import Path

import pytest

from cfgcut.reducer.errors import Unreliable
from cfgcut.reducer.formats import lines
from cfgcut.reducer.formats.table import read_document
from cfgcut.reducer.running.journal import Journal
from cfgcut.reducer.running.judge import Judge
from cfgcut.reducer.running.session import Session
from support import SAMPLES

DOCUMENT = lines.read(b"".join(b"%d\n" % number for number in range(64)))


class Predicate(Judge):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def __call__(self, document, exact=False):
        return self.function(document, exact) if self.hangs else self.function(document)

    def identity(self):
        return ""

    def facts(self, document):
        return {}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def session(test, retries=0, hangs=False):
    saved, notices, judge = [], [], Predicate(test)
    judge.hangs = hangs
    return (
        Session(judge, Journal(Path("work")), saved.append, notices.append, retries),
        saved,
        notices,
    )


def has_both(document):
    return {b"11", b"50"} <= set(document.render().split())


def test_resuming_repeats_no_answer():
    asked = []

    def test(document):
        if len(asked) == 12 and interrupt:
            raise KeyboardInterrupt
        asked.append(document.render())
        return has_both(document)

    interrupt = True
    with pytest.raises(KeyboardInterrupt):
        session(test)[0].reduce(DOCUMENT)
    interrupt = False
    assert session(test)[0].reduce(DOCUMENT).best.render() == b"11\n50\n"
    assert len(set(asked[:12]) & set(asked[12:])) <= 1  # the best so far is confirmed
    assert [path.name for path in Path("work").iterdir()] == ["history.tsv"]


def test_answers_to_another_test_are_not_believed():
    Journal(Path("work"), "one").add_answer("0" * 32, True)
    assert Journal(Path("work"), "one").known
    assert not Journal(Path("work"), "another").known


@pytest.mark.parametrize("retries", [0, 1])
def test_a_flaky_test_is_noticed_and_made_up_for(retries):
    calls = count()
    flaky, _, notices = session(lambda d: has_both(d) and next(calls) % 5 in (0, 2, 3), retries)
    result = flaky.reduce(DOCUMENT)
    assert len(notices) == 1 and "flaky" in notices[0] and not result.minimal
    assert result.best.render() == b"11\n50\n"


@pytest.mark.parametrize("fluke", range(9))
def test_one_false_yes_is_never_saved_and_costs_nothing_in_size(fluke):
    calls = count()
    fluky, saved, _ = session(lambda document: has_both(document) or next(calls) == fluke)
    assert fluky.reduce(DOCUMENT).best.render() == b"11\n50\n"
    assert next(calls) > fluke, "the false yes was never given"
    assert saved and all(map(has_both, saved))


def test_a_test_that_stops_failing_altogether_is_no_result():
    calls = count()
    with pytest.raises(Unreliable, match="no longer fails"):
        session(lambda document: has_both(document) and next(calls) < 3)[0].reduce(DOCUMENT)


def test_a_hang_is_saved_only_once_it_has_outlasted_the_whole_limit():
    def slow(document, exact):
        return document.size().instructions >= (10 if exact else 1)

    patient, saved, _ = session(slow, hangs=True)
    assert patient.reduce(DOCUMENT).after.instructions == 10
    assert len(saved) > 1 and all(slow(document, True) for document in saved)


def has_switches(document):
    text = document.render()
    return text.count(b" switch ") >= 3 and b" xor " in text


@pytest.mark.parametrize(("misses", "retries", "seeds"), [(30, 3, 20), (0, 0, 5)])
def test_misses_and_false_positives_together(misses, retries, seeds):
    """With the draws of `flaky.sh`, and 2% false positives."""
    document = read_document(SAMPLES / "switches.ll")
    for seed in range(1, seeds + 1):

        def flaky(document, seed=seed, calls=count(1)):  # noqa: B008
            draw = int(hashlib.md5(f"{seed}-{next(calls)}\n".encode()).hexdigest()[:6], 16) % 100
            return draw >= misses if has_switches(document) else draw < 2

        best = session(flaky, retries)[0].reduce(document).best
        assert has_switches(best) and best.size().blocks <= 5, seed

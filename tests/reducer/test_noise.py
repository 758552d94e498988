import pytest

from cfgcut.reducer.noise import absorbing, common, fits


@pytest.mark.parametrize(
    ("seen", "pattern"),
    [
        (["no phi in a.o", "no phi in a.o"], "no phi in a.o"),
        (["no phi in x7.o now", "no phi in q2.o now"], "no phi in <*> now"),
        (["lost a b at end", "lost c at end", "lost d e f at end"], "lost <...> at end"),
    ],
)
def test_what_differs_between_runs_becomes_a_wildcard(seen, pattern):
    assert common(seen) == pattern
    assert all(fits(pattern, signature) for signature in seen)
    assert not fits(pattern, "no switch in a.o")


def test_a_pattern_that_says_too_little_takes_in_no_other_failure():
    assert absorbing(["error <*>", "bad phi <*>"], "bad phi x") == "bad phi <*>"
    assert absorbing(["error <*>"], "error x") is None

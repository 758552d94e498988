import os
import signal
import tempfile
import time
from pathlib import Path

import pytest

from cfgcut.base.resident import Resident
from support import is_gone


def count(state):
    state.append(os.getpid())
    return list(state)


def abort(_):
    Path("broken.dot").write_text("")
    os.write(2, b"last words")
    os.abort()


def sleep(_):
    time.sleep(60)


def refuse(_):
    raise RuntimeError("no")


@pytest.fixture
def child(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield (child := Resident(list))
    child.close()
    assert list(tmp_path.iterdir()) == []


def test_the_state_lasts_until_the_child_is_closed(child):
    child.call(10, count)
    first, second = child.call(10, count)
    child.close()
    assert first == second != os.getpid() and is_gone(first)
    assert len(child.call(10, count)) == 1


def test_an_abort_a_hang_or_an_exception_costs_one_call_and_leaves_no_file(child):
    death = child.call(10, abort)
    assert (death.status, death.log, death.timed_out) == (-signal.SIGABRT, "last words", False)
    assert child.call(0.1, sleep).timed_out
    with pytest.raises(RuntimeError, match="no"):
        child.call(10, refuse)
    assert len(child.call(10, count)) == 1

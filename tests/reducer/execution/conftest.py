from typing import NamedTuple

import pytest

from cfgcut.reducer.errors import DoesNotFail, ReducerError
from cfgcut.reducer.formats.table import parse_document
from cfgcut.reducer.meaning import search
from cfgcut.reducer.running.command import Command
from cfgcut.reducer.running.miscompile import Miscompile


class Verdict(NamedTuple):
    kind: str  # blamed, undecided or same, for the exit statuses 0, 2 and 3
    said: str
    judge: Miscompile
    document: object = None


@pytest.fixture
def verdict(monkeypatch):
    """Judges a module as `reduce --miscompile` does before it reduces, but on fewer inputs."""
    monkeypatch.setattr(search, "_MOST_SEEDS", 96)

    def judged(module, command, entry=None):
        """The module is text, or the bytes of bitcode."""
        name, data = ("in.ll", module.encode()) if isinstance(module, str) else ("in.bc", module)
        notices = []
        judge = Miscompile(Command(command, name), entry, notify=notices.append)
        try:
            document = judge.start(parse_document(data, name))
        except ReducerError as error:
            kind = "same" if isinstance(error, DoesNotFail) else "undecided"
            return Verdict(kind, str(error), judge)
        lasting = (each for each in notices if "has been run on" not in each)  # not the progress
        return Verdict("blamed", "\n".join(lasting), judge, document)

    return judged

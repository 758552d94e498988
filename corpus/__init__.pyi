from .fixture import Fixture, Source
from .store import add_fixture, find_fixtures, read_fixture

__all__ = ["Fixture", "Source", "add_fixture", "find_fixtures", "read_fixture"]

"""TOML files as typed records. msgspec validates them, and each error gets its key's line."""

import difflib
import re
import tomllib
from typing import Any, TypeVar

import msgspec

from .errors import BadInput
from .text import decode

T = TypeVar("T")

_SYNTAX = re.compile(r"(.*?)(?: \(at (?:line (\d+), column (\d+)|end of document)\))?", re.S)
_COMPLAINT = re.compile(r"(.*?)(?: - at `\$\.(.*)`)?", re.S)
_FIELD = re.compile(r"Object (contains unknown|missing required) field `(.*)`", re.S)
# tomllib's time and memory grow with the square of a dotted key's length.
_DEEP_KEY = re.compile(
    r"""(?:^[ \t\[]*+|[{,][ \t]*+)(?>(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*\.[ \t]*){100}""", re.M
)
_TYPES = {
    "str": "a string",
    "int": "an integer",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The base of a record, and of each table in one."""


class TomlFile:
    """A parsed TOML file. Every error that it raises is an `error` with the file's path
    and line."""

    def __init__(self, data: bytes, path: str, error: type[BadInput]) -> None:
        self._text, self._path, self._error = decode(data, path, error), path, error
        if deep := _DEEP_KEY.search(self._text):
            raise error.at("a key has over 100 parts", path, self._text, deep.start())
        try:
            self._table: dict[str, Any] = tomllib.loads(self._text)
        except (ValueError, RecursionError) as broken:
            cause, line, column = _SYNTAX.fullmatch(str(broken)).groups()  # type: ignore[union-attr]
            cause = f"not valid TOML: {cause}"
            if line is None:
                raise error.at(cause, path, self._text, len(self._text)) from None
            raise error(cause, path, int(line), int(column)) from None

    def read(self, record: type[T], newest: int) -> T:
        """Returns the file as a record, if its version is at most `newest`.

        The version is checked first, since a later one may have keys that this one lacks.
        """
        version = self._table.get("version", 1)
        known = type(version) is not int or 1 <= version <= newest
        self.check("version", known, f"is {version}, but this cfgcut reads 1 to {newest}")
        try:
            return msgspec.convert(self._table, record)
        except msgspec.ValidationError as wrong:
            cause, key = _COMPLAINT.fullmatch(str(wrong)).groups("")  # type: ignore[union-attr]
        except UnicodeEncodeError as wrong:
            stray = self._text.find(wrong.object[wrong.start])
            raise self._error.at("not UTF-8", self._path, self._text, stray) from None
        if field := _FIELD.fullmatch(cause):
            key = f"{key}.{field[2]}".lstrip(".")
            cause = "is missing" if field[1] == "missing required" else _unknown(key, record)
        elif expected := re.match(r"Expected `(\w+)[^`]*`, got", cause):
            cause = f"must be {_TYPES[expected[1]]}"
        raise self._at(key, cause)

    def check(self, key: str, holds: object, cause: str) -> None:
        """Raises an error at a key unless a condition holds that the record's types cannot express.

        `key` is a path, such as `stage[1].command`.
        """
        if not holds:
            raise self._at(key, cause)

    def _at(self, key: str, cause: str) -> BadInput:
        """Returns an error at the key's line if the key is written plainly, and otherwise at its
        table's."""
        offset = 0
        for name, index in re.findall(r"([^.\[\]]+)(?:\[(\d+|\.\.\.)\])?", key):
            line = re.compile(rf"""^[ \t\[]*(["']?{re.escape(name)})["']?[ \t]*[=.\]]""", re.M)
            starts = [match.start(1) for match in line.finditer(self._text, offset)] or [offset]
            offset = starts[min(int(index) if index.isdecimal() else 0, len(starts) - 1)]
        return self._error.at(f"{key!r} {cause}", self._path, self._text, offset)


def _unknown(key: str, record: type) -> str:
    """Says that a key does not exist, and names the nearest that does, or else all of them."""
    *tables, name = re.sub(r"\[[^]]*\]", "", key).split(".")
    keys = _keys(msgspec.inspect.type_info(record), tables)
    if nearest := difflib.get_close_matches(name, keys, n=1):
        return f"is not a key of this file; did you mean {nearest[0]!r}?"
    return f"is not a key of this file; the keys here are {', '.join(keys)}"


def _keys(type_: object, tables: list[str]) -> list[str]:
    """Returns the keys of the table that lies at this path within a type."""
    if isinstance(type_, msgspec.inspect.StructType):
        fields = {field.encode_name: field.type for field in type_.fields}
        if tables and tables[0] in fields:
            return _keys(fields[tables[0]], tables[1:])
        return list(fields)
    if isinstance(type_, msgspec.inspect.CollectionType):
        return _keys(type_.item_type, tables)
    if isinstance(type_, msgspec.inspect.UnionType):
        return [key for each in type_.types for key in _keys(each, tables)]
    return []

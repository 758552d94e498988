"""The tables `[[reproducer.step]]` of a record, to and from a reproducer's steps."""

import re
from typing import Any, TypeAlias

import msgspec

from ..base.records import Record, TomlFile
from ..base.reproducer_steps import BufferWords, ReducibleStep, ReproducerStep, RunStep, ToolStep

_WORDS = re.compile(r"(\d{1,10}( \d{1,10})*)?", re.ASCII)


class _Step(Record, frozen=True, kw_only=True, tag_field="kind"):
    timeout: int | None = None


class _Tool(_Step, frozen=True, tag="tool"):
    words: tuple[str, ...]


class _Reducible(_Step, frozen=True, tag="reducible"):
    pass


class _Buffer(Record, frozen=True):
    """Each list of words is one string, since TOML writers give every item of a list a line."""

    before: str
    after: str = ""


class _Run(_Step, frozen=True, tag="run"):
    function: str
    instances: int
    typed_pointers: bool = False
    buffer: tuple[_Buffer, ...] = ()


StepTable: TypeAlias = _Tool | _Reducible | _Run


def render_step(step: ReproducerStep) -> Any:
    """Returns a step's table, as plain dictionaries and lists."""
    table: StepTable
    match step:
        case ToolStep():
            table = _Tool(step.words, timeout=step.timeout)
        case ReducibleStep():
            table = _Reducible(timeout=step.timeout)
        case RunStep():
            buffers = tuple(_Buffer(_text(b.before), _text(b.after)) for b in step.buffers)
            table = _Run(
                step.function, step.instances, step.typed_pointers, buffers, timeout=step.timeout
            )
    return msgspec.to_builtins(table)


def parse_step(table: StepTable, file: TomlFile, key: str) -> ReproducerStep:
    """Checks the table at this `key` of the file, and returns its step."""
    file.check(f"{key}.timeout", table.timeout is None or table.timeout > 0, "must be above 0")
    match table:
        case _Tool():
            file.check(f"{key}.words", table.words, "must name a program")
            return ToolStep(table.words, table.timeout)
        case _Reducible():
            return ReducibleStep(table.timeout)
        case _Run():
            return _parse_run(table, file, key)


def _parse_run(table: _Run, file: TomlFile, key: str) -> RunStep:
    is_plain = re.fullmatch(r"\w+", table.function, re.ASCII)
    file.check(f"{key}.function", is_plain, "must be a plain name")
    file.check(f"{key}.instances", table.instances > 0, "must be above 0")
    texts = [text for buffer in table.buffer for text in (buffer.before, buffer.after)]
    file.check(f"{key}.buffer", all(map(_WORDS.fullmatch, texts)), "must hold numbers and spaces")
    buffers = tuple(BufferWords(_words(b.before), _words(b.after)) for b in table.buffer)
    run = RunStep(table.function, table.instances, buffers, table.typed_pointers, table.timeout)
    cause = "must hold the same number of words for each instance, before and after"
    file.check(f"{key}.buffer", run.has_whole_buffers, cause)
    return run


def _text(words: tuple[int, ...]) -> str:
    return " ".join(map(str, words))


def _words(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split()))

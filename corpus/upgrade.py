"""Brings a fixture of record version 1 or 2 up to date as it is read.

Those records hold a reproducer only as a shell command and its files. This is the one place that
recovers its steps from that text. The patterns match what releases 0.1.0 and 0.2.0 wrote, so they
never need to follow the scripts that targets write now.
"""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

from ..base.programs import split_limit, without_timeout
from ..base.reproducer_steps import BufferWords, ReducibleStep, ReproducerStep, RunStep, ToolStep
from ..reducer.running.recorded import judge_of_released
from .fixture import Fixture

_LLVMLITE_LLC = re.compile(r"""from_triple\(.([\w.-]+).\).*?cpu=.(\w*)., opt=(\d)""", re.S)
_LLVMLITE_OPT = re.compile(r"create_pipeline_tuning_options\((\d)\)")
_LLVMLITE_FLAGS = re.compile(r"^for flag in (.*):", re.M)
_MAIN = "main.ll"
_RUN_SECONDS = 10
"""The time limit that both releases gave to compiled code."""


def upgraded(fixture: Fixture) -> Fixture:
    """Returns the fixture with its judge and its reproducer's steps, and with no call of `timeout`.

    macOS lacks that program, so Perl takes its place.
    """
    fixture = replace(fixture, reproducer_command=without_timeout(fixture.reproducer_command))
    judge = judge_of_released(fixture.test) if fixture.test else None
    return replace(fixture, reproducer_steps=_steps(fixture), judge=judge)


def _steps(fixture: Fixture) -> tuple[ReproducerStep, ...]:
    """Returns the steps of a reproducer that takes LLVM IR. No exporter needs those of another."""
    if not (fixture.reproducer_files and fixture.reproducer_files[0][0].endswith(".ll")):
        return ()
    texts = {name: data.decode(errors="replace") for name, data in fixture.reproducer_files}
    try:
        tools = [_tool_step(part, texts) for part in fixture.reproducer_command.split(" && ")]
    except ValueError:  # the `&&` was inside quotes
        return ()
    if not all(tool.words for tool in tools):
        return ()
    if len(tools) >= 3 and "-passes=print<cycles>" in tools[-2].words:
        return (*tools[:-2], ReducibleStep())  # the last is a `grep` of what that printed
    if _MAIN in tools[-1].words:
        run = _run_step(texts.get(_MAIN, ""), hangs="does not end" in fixture.output)
        return (*tools[:-1], run) if run else ()
    return tuple(tools)


def _tool_step(command: str, texts: Mapping[str, str]) -> ToolStep:
    seconds, command = split_limit(command)
    words = shlex.split(command)
    if len(words) == 4 and words[0] == "python3":
        _, script, source, _ = words
        words = _llvmlite_command(texts.get(script, ""), source) or words
    return ToolStep(tuple(words), seconds or None)


def _llvmlite_command(script: str, source: str) -> list[str] | None:
    """Returns the command of `opt` or `llc` that a script for llvmlite stands for."""
    listed = _LLVMLITE_FLAGS.search(script)
    flags = re.findall(r"""['"](-[^'"]*)""", listed[1]) if listed else []
    if llc := _LLVMLITE_LLC.search(script):
        triple, cpu, level = llc.groups()
        if cpu:
            flags.insert(0, f"-mcpu={cpu}")
        return ["llc", f"-O{level}", f"-mtriple={triple}", *flags, "-filetype=obj", source]
    if opt := _LLVMLITE_OPT.search(script):
        return ["opt", f"-passes=default<O{opt[1]}>", *flags, source]
    return None


def _run_step(main: str, hangs: bool) -> RunStep | None:
    """Reads the `main.ll` that a target wrote. Returns None for any other text."""
    function = re.search(r"^  call void @(\w+)\(i32 %id", main, re.M | re.ASCII)
    count = re.search(r"%more = icmp ult i32 %next, ([1-9]\d{0,8})$", main, re.M)
    if not (function and count):
        return None
    before, after = _arrays(main, "buffer"), _arrays(main, "expected")
    run = RunStep(
        function=function[1],
        instances=int(count[1]),
        buffers=tuple(BufferWords(words, after.get(k, ())) for k, words in before.items()),
        typed_pointers="@memcmp(i8*" in main,
        timeout=_RUN_SECONDS if hangs else None,
    )
    return run if run.has_whole_buffers else None


def _arrays(main: str, stem: str) -> dict[str, tuple[int, ...]]:
    """Returns the words of the globals `@STEM0`, `@STEM1` and so on, by their numbers."""
    found = re.findall(rf"^@{stem}(\d+) = global \S+ x i32\] (.*)", main, re.M)
    return {k: tuple(map(int, re.findall(r"i32 (\d{1,10})\b", words))) for k, words in found}

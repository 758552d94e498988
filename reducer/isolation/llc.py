"""Isolates the guilty pass of an `llc` command."""

import re

from ...base.text import encode
from ..formats import lines
from ..formats.llvm.bitcode import other_form
from ..pipelines.llc import LlcPass, LlcPipeline
from ..pipelines.search import Bisection, shortest_prefix
from ..running.tools import Invocation
from .narrowing import Isolation

_TARGET = re.compile(rb"^target .*\n", re.MULTILINE)
_LIMIT = "opt-bisect-limit"
_OPTIONAL_PASS = re.compile(r"^BISECT: running pass \(\d+\) (.+?) on ", re.MULTILINE)
_EMBEDDED = re.compile(r"^--- \|\n(.*?)^(?:\.\.\.|---)", re.MULTILINE | re.DOTALL)
"""The LLVM IR at the top of a MIR file, which is an indented YAML block."""


def isolate(isolation: Isolation) -> list[str]:
    """Narrows the command to the guilty pass, or to the passes up to it, and returns their names.

    Machine IR shrinks only as text, so a machine pass gets its input once the IR is small.
    """
    if isolation.judge.runs_output:
        return _by_bisection(isolation)
    if given := isolation.invocation.value("run-pass"):
        return given.split(",")
    whole = isolation.invocation.without("stop-after", "stop-before", "filetype")
    pipeline = _failing_prefix(isolation, whole)
    if pipeline is None:
        return []
    guilty = pipeline.passes[-1]
    if (guilty.reads_ir or isolation.is_last) and _runs_alone(isolation, whole, guilty):
        return [guilty.name]
    return pipeline.names()


def _by_bisection(isolation: Isolation) -> list[str]:
    """Names the pass that makes code wrong, by leaving out the optional passes after each in turn.

    `llc` still writes code then, which it does not when it stops early. A pass's number changes
    with the module, so this waits until that is reduced, and the command stays as it is.
    """
    if not isolation.is_last:
        return []
    judge, whole = isolation.judge, isolation.invocation.without(_LIMIT)
    names = _OPTIONAL_PASS.findall(isolation.run(whole.adding(f"-{_LIMIT}=-1")).log)
    search = Bisection(len(names) + 1)  # of how many run, which may be none
    while not search.is_done:
        words = judge.command.resolved(whole.adding(f"-{_LIMIT}={search.probe}").naming())
        judge.runs += 1
        search.record(judge.fails(words, isolation.document))
    return names[: search.first_failing][-1:]


def _failing_prefix(isolation: Isolation, whole: Invocation) -> LlcPipeline | None:
    """Returns the passes up to the guilty one. A crash's stack dump may name it at once."""

    def fails(prefix: LlcPipeline) -> bool:
        return isolation.still_fails(whole.adding(*prefix.options()))

    pipeline, running = _pipeline(isolation, whole), isolation.running_pass()
    for count, each in enumerate(pipeline.passes, 1):
        if each.title == running and fails(pipeline.prefix(count)):
            return pipeline.prefix(count)
    if not pipeline or not fails(pipeline):
        return None
    return shortest_prefix(pipeline, fails)


def _pipeline(isolation: Isolation, whole: Invocation) -> LlcPipeline:
    """Returns the passes that `llc` runs on an empty function for the same target."""
    text = other_form(isolation.document, ".ll") or isolation.document.render()
    empty = b"".join(_TARGET.findall(text)) + b"define void @f() {\n  ret void\n}\n"
    log = isolation.run(whole.without("o").adding("-o", "-", LlcPipeline.LISTING), empty).log
    pipeline = LlcPipeline.from_log(log)
    return pipeline.keeping([each for each in pipeline.passes if each.name])


def _runs_alone(isolation: Isolation, whole: Invocation, guilty: LlcPass) -> bool:
    """Whether the pass still fails when it alone is run, on the module that it is given."""
    stopped = whole.without("o").adding("-o", "-", f"-stop-before={guilty.place}")
    alone = whole.without("start-before", "start-after")
    between = alone.adding(f"-start-before={guilty.place}", f"-stop-after={guilty.place}")
    if guilty.reads_ir:
        embedded = _EMBEDDED.search(isolation.run(stopped).output.decode(errors="surrogateescape"))
        if not embedded:
            return isolation.still_fails(between)
        unindented = re.sub(r"(?m)^  ", "", embedded[1])
        return isolation.still_fails(between, isolation.read(encode(unindented)))
    for flags in (["-simplify-mir"], []):
        if (run := isolation.run(stopped.adding(*flags))).ok:
            commands = (alone.adding(f"-run-pass={guilty.name}"), between)
            machine_ir = lines.read(run.output)
            if any(
                isolation.still_fails(each.adding("-x", "mir"), machine_ir) for each in commands
            ):
                return True
    return False

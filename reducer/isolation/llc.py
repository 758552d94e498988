"""Isolates the guilty pass of an `llc` command."""

import re

from ...base.text import encode
from ..formats import lines
from ..formats.llvm.bitcode import other_form
from ..pipelines.llc import LlcPass, LlcPipeline
from ..pipelines.search import shortest_prefix
from ..running.tools import Invocation
from .trial import Trial

_TARGET = re.compile(rb"^target .*\n", re.MULTILINE)
_EMBEDDED = re.compile(r"^--- \|\n(.*?)^(?:\.\.\.|---)", re.MULTILINE | re.DOTALL)


def isolate(trial: Trial) -> list[str]:
    """Machine IR shrinks only as text, so a machine pass gets its input once the IR is small."""
    if given := trial.invocation.value("run-pass"):
        return given.split(",")
    whole = trial.invocation.without("stop-after", "stop-before", "filetype")
    pipeline = _failing_prefix(trial, whole)
    if pipeline is None:
        return []
    guilty = pipeline.passes[-1]
    if (guilty.reads_ir or trial.is_last) and _runs_alone(trial, whole, guilty):
        return [guilty.name]
    return pipeline.names()


def _failing_prefix(trial: Trial, whole: Invocation) -> LlcPipeline | None:
    """Returns the passes up to the guilty one. A crash's stack dump may name it at once."""

    def fails(prefix: LlcPipeline) -> bool:
        return trial.keeps(whole.adding(*prefix.options()))

    pipeline, running = _pipeline(trial, whole), trial.running_pass()
    for count, each in enumerate(pipeline.passes, 1):
        if each.title == running and fails(pipeline.prefix(count)):
            return pipeline.prefix(count)
    if not pipeline or not fails(pipeline):
        return None
    return shortest_prefix(pipeline, fails)


def _pipeline(trial: Trial, whole: Invocation) -> LlcPipeline:
    """Returns the passes that `llc` runs on an empty function for the same target."""
    text = other_form(trial.document, ".ll") or trial.document.render()
    empty = b"".join(_TARGET.findall(text)) + b"define void @f() {\n  ret void\n}\n"
    log = trial.run(whole.without("o").adding("-o", "-", LlcPipeline.LISTING), empty).log
    pipeline = LlcPipeline.from_log(log)
    return pipeline.keeping([each for each in pipeline.passes if each.name])


def _runs_alone(trial: Trial, whole: Invocation, guilty: LlcPass) -> bool:
    """Whether the pass still fails when it alone is run, on the module that it is given."""
    stopped = whole.without("o").adding("-o", "-", f"-stop-before={guilty.place}")
    alone = whole.without("start-before", "start-after")
    between = alone.adding(f"-start-before={guilty.place}", f"-stop-after={guilty.place}")
    if guilty.reads_ir:
        embedded = _EMBEDDED.search(trial.run(stopped).output.decode(errors="surrogateescape"))
        document = embedded and trial.read(encode(re.sub(r"(?m)^  ", "", embedded[1])))
        return trial.keeps(between, document or None)
    for flags in (["-simplify-mir"], []):
        if (run := trial.run(stopped.adding(*flags))).ok:
            commands = (alone.adding(f"-run-pass={guilty.name}"), between)
            machine_ir = lines.read(run.output)
            if any(trial.keeps(each.adding("-x", "mir"), machine_ir) for each in commands):
                return True
    return False

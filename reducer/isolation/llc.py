"""`llc`. Its passes are fixed, but it can start and stop at any of them."""

import re
from bisect import bisect_left
from collections import Counter
from typing import NamedTuple

from ...base.text import encode
from ..formats import lines
from ..formats.llvm.bitcode import other_form
from ..running.tools import Invocation
from .trial import Trial

_BANNER = re.compile(r"^(# |; )?\*\*\* IR Dump After (.+) \(([^ ()]+)\) \*\*\*", re.MULTILINE)
_TARGET = re.compile(rb"^target .*\n", re.MULTILINE)
_EMBEDDED = re.compile(r"^--- \|\n(.*?)^(?:\.\.\.|---)", re.MULTILINE | re.DOTALL)


class Pass(NamedTuple):
    name: str
    title: str  # as a stack dump gives it
    place: str  # as `-stop-after` takes it: the name, and which of its runs
    reads_ir: bool


def isolate(trial: Trial) -> list[str]:
    """Machine IR shrinks only as text, so a machine pass gets its input once the IR is small."""
    if given := trial.invocation.value("run-pass"):
        return given.split(",")
    whole = trial.invocation.without("stop-after", "stop-before", "filetype")
    passes, signature = _passes(trial, whole), trial.judge.signature or ""

    def fails_by(last: Pass) -> bool:
        return trial.keeps(whole.adding(f"-stop-after={last.place}"))

    guilty = next((p for p in passes if f"[{p.title}]" in signature and fails_by(p)), None)
    if guilty is None:
        first = bisect_left(passes, True, key=fails_by)
        if first == len(passes):
            return []
        guilty = passes[first]
    if (guilty.reads_ir or trial.is_last) and _runs_alone(trial, whole, guilty):
        return [guilty.name]
    return [each.name for each in passes[: passes.index(guilty) + 1]]


def _passes(trial: Trial, whole: Invocation) -> list[Pass]:
    """Those that it runs on an empty function for the same target."""
    text = other_form(trial.document, ".ll") or trial.document.render()
    empty = b"".join(_TARGET.findall(text)) + b"define void @f() {\n  ret void\n}\n"
    log = trial.run(whole.without("o").adding("-o", "-", "-print-after-all"), empty).log
    passes, runs, reads_ir = [], Counter[str](), True
    for prefix, title, name in _BANNER.findall(log):
        if name not in ("verify", "machineverifier"):
            passes.append(Pass(name, title, name + f",{runs[name]}" * bool(runs[name]), reads_ir))
            runs[name] += 1
            reads_ir = reads_ir and prefix != "# "
    return passes


def _runs_alone(trial: Trial, whole: Invocation, guilty: Pass) -> bool:
    stopped = whole.without("o").adding("-o", "-", f"-stop-before={guilty.place}")
    alone = whole.without("start-before", "start-after")
    between = alone.adding(f"-start-before={guilty.place}", f"-stop-after={guilty.place}")
    if guilty.reads_ir:
        embedded = _EMBEDDED.search(trial.run(stopped).output.decode(errors="surrogateescape"))
        document = embedded and trial.read(encode(re.sub(r"(?m)^  ", "", embedded[1])))
        return trial.keeps(between, document or None)
    for flags in (["-simplify-mir"], []):
        if (run := trial.run(stopped.adding(*flags))).ok:
            ways = (alone.adding(f"-run-pass={guilty.name}"), between)
            if any(trial.keeps(way.adding("-x", "mir"), lines.read(run.output)) for way in ways):
                return True
    return False

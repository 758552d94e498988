"""`opt`. Its pipeline is a tree, taken here as a list of passes that each know their adaptors."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ..document import Document
from ..running.tools import Invocation, name_of
from .trial import Trial, narrow

_LEVELS = ("O0", "O1", "O2", "O3", "Os", "Oz")
_MOST_ALONE, _DEEPEST = 64, 100
_TOKEN = re.compile(r"((?:[^,()<]|<[^<>]*>)+)(\(?)|\)")
_BISECTED = re.compile(r"^BISECT: running pass \((\d+)\)", re.MULTILINE)


class Pass(NamedTuple):
    adaptors: tuple[tuple[int, str], ...]  # outermost first, each with its place in the text
    text: str


def read_pipeline(text: str) -> list[Pass]:
    """Gives no passes for a text that nests deeper than any pipeline."""
    passes, adaptors = [], list[tuple[int, str]]()
    for token in _TOKEN.finditer(text.strip()):
        if len(adaptors) > _DEEPEST:
            return []
        if token[2]:
            adaptors.append((token.start(), token[1]))
        elif token[1]:
            passes.append(Pass(tuple(adaptors), token[1]))
        else:
            del adaptors[-1:]
    return passes


def write_pipeline(passes: Sequence[Pass], depth: int = 0) -> str:
    pieces = []
    for adaptor, group in groupby(passes, lambda each: each.adaptors[depth : depth + 1]):
        if adaptor:
            pieces.append(f"{adaptor[0][1]}({write_pipeline(list(group), depth + 1)})")
        else:
            pieces += [each.text for each in group]
    return ",".join(pieces)


def isolate(trial: Trial) -> list[str]:
    given, bare = trial.invocation, _without_passes(trial)
    printing = given.without("o", "S", "disable-output").adding("-disable-output")
    printed = trial.run(printing.adding("-print-pipeline-passes")).text

    def running(passes: Sequence[Pass]) -> Invocation:
        return bare.adding(f"-passes={write_pipeline(passes)}")

    def compiled(passes: Sequence[Pass], *flags: str) -> Document | None:
        form = ["-S"] * (trial.document.format == "ll")
        return trial.compiled(running(passes).without("S", "disable-output").adding(*form, *flags))

    def folds_by_count() -> list[Pass]:
        """An adaptor takes turns among its passes, so only a count of runs can stop between two."""
        whole = running(passes)
        counts = _BISECTED.findall(trial.run(whole.adding("-opt-bisect-limit=-1")).log)
        limited = (whole.adding(f"-opt-bisect-limit={k}") for k in range(len(counts) + 1))
        limit = bisect_left(list(limited), True, key=trial.keeps)
        trial.invocation = whole
        document = compiled(passes, f"-opt-bisect-limit={limit - 1}") if limit else None
        alone = ([each] for each in reversed(passes[-_MOST_ALONE:]))
        return next((one for one in alone if document and trial.keeps(running(one), document)), [])

    pipelines = map(read_pipeline, (printed, given.value("passes", "p") or ""))
    passes: Sequence[Pass] = next((p for p in pipelines if p and trial.keeps(running(p))), [])
    if not passes:
        return []
    passes = narrow(trial, passes, running, compiled)
    if len(passes) > 1:
        passes = folds_by_count() or passes
    names = [each.text.partition("<")[0] for each in passes]
    if len(passes) > 1 and not trial.is_last:
        return names
    for texts in (names, [each.text for each in passes]):
        plain = [Pass((), text) for text in texts]
        innermost = [Pass(p.adaptors[-1:], text) for p, text in zip(passes, texts, strict=True)]
        if trial.keeps(running(plain)) or trial.keeps(running(innermost)):
            break
    return names


def _without_passes(trial: Trial) -> Invocation:
    """Up to LLVM 15, each pass is also an option of its own."""
    bare = trial.invocation.without("passes", "p", *_LEVELS)
    if bare != trial.invocation:
        return bare
    listed = trial.run(bare.without("o").adding("-print-passes"), b"").text
    known = set(re.findall(r"^  ([\w-]+)", listed, re.MULTILINE))
    return bare.without(*(name_of(option) for option in bare.options if name_of(option) in known))

"""Clang's crash reproducer: a preprocessed source, and a script whose last line compiles it.

The crash is carried down to the first of `opt`, `llc` and clang itself that shows it on LLVM IR.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from ...base.files import is_file, read_bytes
from ...base.process import Run
from ..errors import DoesNotFail, ReducerError
from ..running.command import Command, shown
from ..running.crashes import is_crash
from ..running.tools import Invocation, tool_named
from ..symptoms import complaint
from .start import Notify, Start, check_length, text_of, vetted

_HEADER = "# Crash reproducer for "
_SECONDS = 600.0
_ACTIONS = re.compile(r"-(?:emit-(?:obj|llvm.*|codegen-only)|S|c|fsyntax-only)")
_WRITERS = re.compile(
    r"-{1,2}(?:o|dependency-(?:file|dot)|M[TFQ]|serialize-diagnostic(?:s|-file)|opt-record-file"
    r"|split-dwarf-output|stack-usage-file|header-include-file|diagnostic-log-file"
    r"|module-dependency-dir)"
)
_WRITES = re.compile(r"-{1,2}(?:ftime-trace|stats-file|save-temps|fmodule-output|coverage-notes).*")
_FOR_LLC = {"-target-cpu": "-mcpu", "-mrelocation-model": "-relocation-model"}


def is_script(text: str) -> bool:
    return text.lstrip().startswith(_HEADER)


def script_beside(source: Path) -> Path | None:
    script = source.with_suffix(".sh")
    return script if is_file(script) and is_script(text_of(read_bytes(script))) else None


def start(script: Path, wants_command: bool, notify: Notify) -> Start:
    lines = text_of(read_bytes(script)).splitlines()
    commands = [line for line in lines if line.strip() and not line.startswith("#")]
    try:
        words = shlex.split(check_length(commands[0], script)) if len(commands) == 1 else []
    except ValueError as error:
        raise ReducerError(f"{script}: cannot read its command: {error}") from None
    if len(words) < 2 or tool_named(words[0]) != "clang" or words[1] != "-cc1":
        raise ReducerError(
            f"{script}: expected one line that runs `clang -cc1`, as clang writes it"
        )
    name = Path(words[-1]).name
    if not is_file(source := script.parent / name):
        raise ReducerError(
            f"{script}: it compiles {name[:200] or repr(name)}, which is not beside it"
        )
    data = read_bytes(source)
    if not wants_command:
        return Start(source, data, f"{source}, which {script} compiles")
    return lowered(vetted(words[:-1], script, notify), source, data, notify)


def lowered(words: Sequence[str], source: Path, data: bytes, notify: Notify) -> Start:
    """Runs `clang -cc1` (`words`, which lack only the input), and carries its crash down to IR."""
    words = _without_outputs(words)
    whole = (*words, "-o", "/dev/null", "{}")
    notify(f"running, on {source}: {shown(whole)}")
    if not is_crash(crash := _run(whole, source.name, data)):
        said = f" It says:\n{crash.log.strip()[-2000:]}" * bool(crash.log.strip())
        raise DoesNotFail(f"{words[0]} does not crash on {source} here.{said}")
    name = source.with_suffix(".ll")
    for about, module, command in _on_ir(words, source.name, data):
        run = _run(command, name.name, module)
        if is_crash(run) and _is_same(crash, run):
            return Start(name, module, f"the IR of {source}, {about}", tuple(command), True)
    return Start(source, data, f"{source}, since no IR shows the crash", whole, True)


def _on_ir(words: list[str], name: str, data: bytes) -> Iterator[tuple[str, bytes, list[str]]]:
    """Each way to show the crash on LLVM IR: a description, the IR and a command."""
    emitting = [word for word in words if not _ACTIONS.fullmatch(word)] + ["-emit-llvm", "-o", "-"]
    if not (plain := _run([*emitting, "-disable-llvm-passes", "{}"], name, data)).ok:
        return
    clang, pairs = Invocation("clang", (words[0],), ()), list(pairwise(words))
    level = (["0"] + [word[2:] for word in words if re.fullmatch(r"-O\w*", word)])[-1]
    level = {"": "1", "g": "1", "fast": "3", "4": "3"}.get(level, level)
    flags = [value for option, value in pairs if option == "-mllvm"]
    optimised = _run([*emitting, "{}"], name, data)
    if not optimised.ok and (opt := clang.sibling("opt")):
        passes = f"-passes=default<O{level}>"
        yield "unoptimised", plain.output, [opt, passes, *flags, "-disable-output", "{}"]
    if optimised.ok and (llc := clang.sibling("llc")):
        flags += [f"{_FOR_LLC[option]}={value}" for option, value in pairs if option in _FOR_LLC]
        features = ",".join(value for option, value in pairs if option == "-target-feature")
        flags += [f"-mattr={features}"] * bool(features)
        flags += ["-filetype=obj"] * ("-emit-obj" in words)
        level = level if level.isdigit() else "2"
        yield "optimised", optimised.output, [llc, f"-O{level}", *flags, "-o", "/dev/null", "{}"]
    yield "unoptimised", plain.output, [*words, "-o", "/dev/null", "-x", "ir", "{}"]


def _without_outputs(words: Sequence[str]) -> list[str]:
    kept, rest = [], iter(words)
    for word in rest:
        if _WRITERS.fullmatch(word):
            next(rest, None)
        elif not _WRITES.fullmatch(word):
            kept.append(word)
    return kept


def _run(words: Sequence[str], name: str, data: bytes) -> Run:
    run = Command(words, name).run(data, _SECONDS, merged=False)
    if not run.ok:
        run.refuse_trouble(words[0])
    return Run(run.status, run.output if run.ok else run.log.encode(), run.log, run.timed_out)


def _is_same(clangs: Run, other: Run) -> bool:
    """Whether two crashes are one. Clang words a fatal error in its own way, and may not name the
    pass."""
    first, second = (complaint(run.status, run.log) for run in (clangs, other))
    is_alike = first.symptom.endswith(second.symptom) or second.symptom in first.symptom
    return is_alike or bool(first.running and first.running == second.running)

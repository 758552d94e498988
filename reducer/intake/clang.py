"""Clang's crash reproducer: a preprocessed source, and a script whose last line compiles it.

The crash is carried down to the first of `opt`, `llc` and clang itself that shows it on LLVM IR.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from ...base.files import is_file, read_bytes
from ...base.guard import Guard
from ...base.process import Run
from ...base.shell import commands
from ..errors import DoesNotFail, ReducerError
from ..running.command import Command, shown
from ..running.crashes import is_crash
from ..running.judge import NotJudged
from ..running.tools import Invocation, tool_named
from ..symptoms import complaint
from .mentions import files_mentioned, text_of
from .options import ScreenedOptions
from .start import Notify, Start
from .vetting import check_length, vetted, why_in_doubt

_HEADER = "# Crash reproducer for "
# One compilation of a large source may take minutes. This only keeps a hang from lasting for ever.
_SECONDS = 600.0
# A message quotes at most this many characters of a file's name, and of the end of clang's output.
_SHOWN_NAME = 200
_SHOWN_OUTPUT = 2000
# The options that say what clang is to produce.
_ACTIONS = re.compile(r"-(?:emit-(?:obj|llvm.*|codegen-only)|S|c|fsyntax-only)")
# Clang's levels that `opt` knows under another name, and its options that `llc` does.
_LEVELS = {"": "1", "g": "1", "fast": "3", "4": "3"}
_FOR_LLC = {"-target-cpu": "-mcpu", "-mrelocation-model": "-relocation-model"}


def is_script(text: str) -> bool:
    return text.lstrip().startswith(_HEADER)


def script_beside(source: Path) -> Path | None:
    """Returns the script of a crash reproducer, given its source or the script itself."""
    script = source.with_suffix(".sh")
    return script if is_file(script) and is_script(text_of(read_bytes(script))) else None


def start(script: Path, wants_command: bool, notify: Notify, guard: Guard) -> Start:
    """Reads a reproducer's script. Unless `wants_command`, only its source is taken."""
    text = text_of(read_bytes(script))
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    words = _words(check_length(lines[0], script), script) if len(lines) == 1 else []
    if len(words) < 2 or tool_named(words[0]) != "clang" or words[1] != "-cc1":
        raise ReducerError(
            f"{script}: expected one line that runs `clang -cc1`, as clang writes it"
        )
    name = Path(words[-1]).name
    if not is_file(source := script.parent / name):
        raise ReducerError(
            f"{script}: it compiles {name[:_SHOWN_NAME] or repr(name)}, which is not beside it"
        )
    guard.add_sources(script, source)
    guard.protect(*files_mentioned(text, script, words), role=f"a file that {script} names")
    data = read_bytes(source)
    if not wants_command:
        return Start(source, data, f"{source}, which {script} compiles")
    return lowered(vetted(words[:-1], script, notify), source, data, notify)


def _words(line: str, script: Path) -> list[str]:
    """Splits the script's line into words, or returns none if it is not one command.

    Clang puts each word in double quotes, with a backslash before `"`, `\\` and `$`.
    """
    found = list(commands(line))
    if not all(command.is_whole for command in found):
        raise ReducerError(f"{script}: cannot read its command: a quotation has no end")
    return [word.value for word in found[0].words] if len(found) == 1 else []


def lowered(screened: ScreenedOptions, source: Path, data: bytes, notify: Notify) -> Start:
    """Runs `clang -cc1`, whose words lack only the input, and carries its crash down to IR."""
    words = screened.kept
    whole = (*words, "-o", "/dev/null", "{}")
    notify(f"running, on {source}: {shown(whole)}")
    if not is_crash(crash := _run(whole, source.name, data)):
        cause = f"{words[0]} does not crash on {source} here. {why_in_doubt(screened)}".rstrip()
        if crash.log.strip():
            cause += f" It says:\n{crash.log.strip()[-_SHOWN_OUTPUT:]}"
        raise DoesNotFail(cause) if crash.ok and not screened.may_matter else NotJudged(cause)
    name = source.with_suffix(".ll")
    for about, module, command in _on_ir(words, source.name, data):
        run = _run(command, name.name, module)
        if is_crash(run) and _is_same(crash, run):
            return Start(name, module, f"the IR of {source}, {about}", tuple(command), True)
    return Start(source, data, f"{source}, since no IR shows the crash", whole, True)


def _on_ir(words: list[str], name: str, data: bytes) -> Iterator[tuple[str, bytes, list[str]]]:
    """Yields each way in which LLVM IR may show the crash: a description, the IR and a command."""
    emitting = [word for word in words if not _ACTIONS.fullmatch(word)] + ["-emit-llvm", "-o", "-"]
    if not (plain := _run([*emitting, "-disable-llvm-passes", "{}"], name, data)).ok:
        return
    clang, pairs = Invocation("clang", (words[0],), ()), list(pairwise(words))
    level = (["0"] + [word[2:] for word in words if re.fullmatch(r"-O\w*", word)])[-1]
    level = _LEVELS.get(level, level)
    flags = [value for option, value in pairs if option == "-mllvm"]
    optimised = _run([*emitting, "{}"], name, data)
    if not optimised.ok and (opt := clang.sibling("opt")):
        passes = f"-passes=default<O{level}>"
        yield "unoptimised", plain.output, [opt, passes, *flags, "-disable-output", "{}"]
    if optimised.ok and (llc := clang.sibling("llc")):
        flags += [f"{_FOR_LLC[option]}={value}" for option, value in pairs if option in _FOR_LLC]
        features = ",".join(value for option, value in pairs if option == "-target-feature")
        if features:
            flags.append(f"-mattr={features}")
        if "-emit-obj" in words:
            flags.append("-filetype=obj")
        level = level if level.isdigit() else "2"
        yield "optimised", optimised.output, [llc, f"-O{level}", *flags, "-o", "/dev/null", "{}"]
    yield "unoptimised", plain.output, [*words, "-o", "/dev/null", "-x", "ir", "{}"]


def _run(words: Sequence[str], name: str, data: bytes) -> Run:
    run = Command(words, name).run(data, _SECONDS, merged=False)
    run = Run(run.status, run.output if run.ok else run.log.encode(), run.log, run.timed_out)
    if not run.ok and not is_crash(run):  # a crash's message may only sound like trouble
        run.refuse_trouble(words[0])
    return run


def _is_same(clangs: Run, other: Run) -> bool:
    """Whether two crashes are the same.

    Clang words a fatal error in its own way, and may not name the pass.
    """
    first, second = (complaint(run.status, run.log) for run in (clangs, other))
    is_alike = first.symptom.endswith(second.symptom) or second.symptom in first.symptom
    return is_alike or bool(first.running and first.running == second.running)

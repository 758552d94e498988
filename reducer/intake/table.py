"""Tells whether a file is a module, a reproducer, a log or a folder, and lists its starts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...base.files import read_bytes
from ...base.guard import Guard
from ..errors import FormatError, ReducerError
from ..formats.table import parse_document
from ..running.tools import Invocation
from . import clang, dumps, logs
from .mentions import files_mentioned, found_beside, text_of
from .start import Notify, Start
from .vetting import vetted, why_in_doubt

_LUISA = re.compile(r"(kernel\.[0-9a-f]+)((?:\.\w+)*?)(\.flat)?\.xir(\.flat)?")
_SCRIPT = re.compile(r"^(?>.*?diagnostic msg: )(.*\.sh) *$", re.MULTILINE)
NO_COMMAND = (
    "say what fails, with exactly one of --test, --run, --miscompile, --scratch and --target"
)


def starts(
    file: Path, wants_command: bool, notify: Notify, guard: Guard | None = None
) -> Iterator[Start]:
    """Yields the starts that a file offers, the likeliest first. Raises if it has none.

    With `wants_command`, the file must also say which command fails. The guard is first told of the
    files that `file` names, so that no output replaces one.
    """
    guard = guard or Guard()
    if file.is_dir():
        yield from _in_folder(file, wants_command, notify, guard)
        return
    data = read_bytes(file)
    text = text_of(data)
    banners = len(dumps.BANNER.findall(text)) if " IR " in text else 0
    crashes = "Stack dump:" in text
    if wants_command or banners or crashes:
        guard.protect(*files_mentioned(text, file), role=f"a file that {file} names")
    if clang.is_script(text):
        yield clang.start(file, wants_command, notify, guard)
    elif wants_command and (script := _script_of(file, text)):
        yield clang.start(script, True, notify, guard)
    elif wants_command:
        yield from _from_log(file, data, text, notify, guard)
    elif banners > 1 or (banners and crashes):
        yield from _dumps(file, text, crashes)
    else:
        yield Start(file, data)


def _script_of(file: Path, text: str) -> Path | None:
    """Returns clang's script, if `file` is the source beside it or a log that names it."""
    named = list(dict.fromkeys(_SCRIPT.findall(text)))
    if len(named) > 1:
        raise ReducerError(f"{file}: it names several reproducers; give one: {', '.join(named)}")
    places = [file, *(found_beside(name, file) for name in named)]
    return next(filter(None, map(clang.script_beside, filter(None, places))), None)


def _from_log(file: Path, data: bytes, text: str, notify: Notify, guard: Guard) -> Iterator[Start]:
    """Yields the log's command with each module that it may fail on.

    Those are the file that the command names, the log's dumps, or a module in the log itself.
    """
    if (logged := logs.command_in(text, file)) is None:
        raise ReducerError(f"{NO_COMMAND}; {file} holds no command of opt, llc, spirv-opt or clang")
    guard.protect(*files_mentioned("", file, logged.words), role=f"a file that {file} names")
    if logged.tool == "clang":
        words, name = logs.split_input(list(logged.words))
        if not (source := found_beside(name, file)) or words[1:2] != ["-cc1"]:
            raise ReducerError(f"{file}: give the script of clang's crash reproducer, a .sh file")
        guard.add_sources(source)
        yield clang.lowered(vetted(words, file, notify), source, read_bytes(source), notify)
        return
    screened = vetted(logged.words, file, notify)
    words, name = logs.split_input(screened.kept)
    invocation = _silenced(words)
    source = file if name == "%s" else found_beside(name, file)
    crashes = "Stack dump:" in text

    def running(start: Start, invocation: Invocation = invocation) -> Start:
        words = tuple(invocation.naming())
        return replace(start, words=words, crashes=crashes, doubt=why_in_doubt(screened))

    if source:
        guard.add_sources(source)
        yield running(Start(source, read_bytes(source), f"{source}, which the command names"))
    if dumps.BANNER.search(text):
        alone = logs.running_alone(text, invocation)
        for start in _dumps(file, text, crashes, is_needed=not source):
            if alone:
                yield running(start, alone)
            alone = None
            yield running(start)
    elif not source:
        yield running(Start(*_embedded(file, data, name), f"the module in {file}"))


def _silenced(words: list[str]) -> Invocation:
    """Returns the command with its output thrown away, if it would write any."""
    invocation = Invocation.read(words)
    assert invocation
    prints = invocation.tool in ("spirv-val", "spirv-cross")
    if prints or invocation.value("disable-output") is not None:
        return invocation
    return invocation.adding("-o", "/dev/null")


def _embedded(file: Path, data: bytes, missing: str) -> tuple[Path, bytes]:
    """Returns a name for the module above a log's stack dump, and that module.

    `missing` is the input that the command names, and that was not found.
    """
    try:
        module = parse_document(
            re.split(rb"(?m)^(?:PLEASE submit|Stack dump:)", data)[0], str(file)
        )
    except FormatError:
        what = f"{missing}, which is neither beside it nor here" if missing else "standard input"
        raise ReducerError(f"{file}: its command reads {what}, and it holds no module") from None
    return file.with_suffix(f".{module.format}"), module.render()


def _dumps(file: Path, text: str, crashes: bool, is_needed: bool = True) -> Iterator[Start]:
    """Yields a start for each usable dump. If `is_needed`, raises when there is none."""
    found = dumps.dumps_in(text)
    for dump, data in dumps.usable(found):
        is_needed, place = False, f"dump {found.index(dump) + 1} of {len(found)}"
        about = f"{place}, at {file}:{dump.line} ({dump.title})"
        if not dump.is_whole:
            about += ", with declarations made up for it"
        yield Start(file.with_suffix(".ll"), data, about, crashes=crashes)
    if is_needed:
        raise ReducerError(
            f"{file}: none of its dumps is a whole module of LLVM IR, or can be made one; "
            "dump again with -print-module-scope, and with no diff"
        )


def _in_folder(folder: Path, wants_command: bool, notify: Notify, guard: Guard) -> Iterator[Start]:
    """Yields the start of a folder's crash reproducer, or those of its dumps from Luisa."""
    # A result of ours may lie here too, and would look like the last stage of its kernel.
    files = sorted(p for p in folder.iterdir() if p.is_file() and ".reduced." not in p.name)
    scripts = [path for path in files if path.suffix == ".sh" and clang.script_beside(path)]
    kernels = []
    for path in files:
        if match := _LUISA.fullmatch(path.name):
            kernels.append((match, path))
    things = [path.name for path in scripts]
    if kernels:
        things.append("kernel.*.xir")
    if len(things) > 1:
        raise ReducerError(f"{folder}: it holds several things; give one: {', '.join(things)}")
    if scripts:
        yield clang.start(scripts[0], wants_command, notify, guard)
        return
    if not kernels:
        raise ReducerError(f"{folder}: this folder has no kernel.*.xir and no clang reproducer")
    if wants_command:
        raise ReducerError(f"{NO_COMMAND}; Luisa's dumps hold no command")
    guard.add_sources(*(path for _, path in kernels))
    # The stage with the longest name is the last, and so the nearest to the failure.
    kernels.sort(key=lambda each: (each[0][1], -each[0][2].count("."), "flat" in each[1].name))
    for match, path in kernels:
        why = "the last stage of its kernel that fails"
        yield Start(path, read_bytes(path), str(path), group=match[1], why_chosen=why)

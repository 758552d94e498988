"""Tells which of these a file is, and lists the ways to begin from it, the likeliest first."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...base.files import is_file, read_bytes
from ..errors import FormatError, ReducerError
from ..formats.table import parse_document
from . import clang, dumps, logs
from .start import Notify, Start, text_of, vetted

_LUISA = re.compile(r"(kernel\.[0-9a-f]+)((?:\.\w+)*?)(\.flat)?\.xir(\.flat)?")
_SCRIPT = re.compile(r"^(?>.*?diagnostic msg: )(.*\.sh) *$", re.MULTILINE)
NO_COMMAND = "say what fails, with exactly one of --test, --run, --miscompile and --target"


def starts(file: Path, wants_command: bool, notify: Notify) -> Iterator[Start]:
    """Gives at least one, or raises."""
    if file.is_dir():
        yield from _in_folder(file, wants_command, notify)
        return
    data = read_bytes(file)
    text = text_of(data)
    banners = len(dumps.BANNER.findall(text)) if " IR " in text else 0
    if clang.is_script(text):
        yield clang.start(file, wants_command, notify)
    elif wants_command and (script := _script_of(file, text)):
        yield clang.start(script, True, notify)
    elif wants_command:
        yield from _from_log(file, data, text, notify)
    elif banners > 1 or (banners and "Stack dump:" in text):
        yield from _dumps(file, text, crashes="Stack dump:" in text)
    else:
        yield Start(file, data)


def _script_of(file: Path, text: str) -> Path | None:
    """Clang's script, if `file` is the source beside it or a log that names it."""
    named = list(dict.fromkeys(_SCRIPT.findall(text)))
    if len(named) > 1:
        raise ReducerError(f"{file}: it names several reproducers; give one: {', '.join(named)}")
    places = [file, *(_found(name, file) for name in named)]
    return next(filter(None, map(clang.script_beside, filter(None, places))), None)


def _found(name: str, log: Path) -> Path | None:
    """A file that a log names: from the log's folder, from ours, or beside the log."""
    places = (log.parent / name, Path(name), log.parent / Path(name).name) if name else ()
    return next(filter(is_file, places), None)


def _from_log(file: Path, data: bytes, text: str, notify: Notify) -> Iterator[Start]:
    if (logged := logs.command_in(text, file)) is None:
        raise ReducerError(f"{NO_COMMAND}; {file} holds no command of opt, llc, spirv-opt or clang")
    source = file if logged.input == "%s" else _found(logged.input, file)
    words, crashes = tuple(vetted(logged.invocation.naming(), file, notify)), "Stack dump:" in text
    if logged.invocation.tool == "clang":
        if not source or words[1] != "-cc1":
            raise ReducerError(f"{file}: give the script of clang's crash reproducer, a .sh file")
        yield clang.lowered(words[:-1], source, read_bytes(source), notify)
        return
    if source:
        yield Start(
            source, read_bytes(source), f"{source}, which the command names", words, crashes
        )
    if dumps.BANNER.search(text):
        alone = logs.running_alone(text, replace(logged.invocation, program=words[:1]))
        for start in _dumps(file, text, crashes, is_needed=not source):
            if alone:
                yield replace(start, words=tuple(alone.naming()))
            alone = None
            yield replace(start, words=words)
    elif not source:
        yield Start(*_embedded(file, data, logged.input), f"the module in {file}", words, crashes)


def _embedded(file: Path, data: bytes, missing: str) -> tuple[Path, bytes]:
    try:
        module = parse_document(
            re.split(rb"(?m)^(?:PLEASE submit|Stack dump:)", data)[0], str(file)
        )
    except FormatError:
        what = f"{missing}, which is neither beside it nor here" if missing else "standard input"
        raise ReducerError(f"{file}: its command reads {what}, and it holds no module") from None
    return file.with_suffix(f".{module.format}"), module.render()


def _dumps(file: Path, text: str, crashes: bool, is_needed: bool = True) -> Iterator[Start]:
    found = dumps.dumps_in(text)
    for dump, data in dumps.usable(found):
        is_needed, place = False, f"dump {found.index(dump) + 1} of {len(found)}"
        about = f"{place}, at {file}:{dump.line} ({dump.title})"
        about += ", with declarations made up for it" * (not dump.is_whole)
        yield Start(file.with_suffix(".ll"), data, about, crashes=crashes)
    if is_needed:
        raise ReducerError(
            f"{file}: none of its dumps is a whole module of LLVM IR, or can be made one; "
            "dump again with -print-module-scope, and with no diff"
        )


def _in_folder(folder: Path, wants_command: bool, notify: Notify) -> Iterator[Start]:
    files = sorted(path for path in folder.iterdir() if path.is_file())
    scripts = [path for path in files if path.suffix == ".sh" and clang.script_beside(path)]
    kernels = [(match, path) for path in files if (match := _LUISA.fullmatch(path.name))]
    if len(scripts) + bool(kernels) > 1:
        names = [path.name for path in scripts] + ["kernel.*.xir"] * bool(kernels)
        raise ReducerError(f"{folder}: it holds several things; give one: {', '.join(names)}")
    if scripts:
        yield clang.start(scripts[0], wants_command, notify)
        return
    if not kernels:
        raise ReducerError(f"{folder}: this folder has no kernel.*.xir and no clang reproducer")
    if wants_command:
        raise ReducerError(f"{NO_COMMAND}; Luisa's dumps hold no command")
    # The stage with the longest name is the last, and so the nearest to the failure.
    kernels.sort(key=lambda each: (each[0][1], -each[0][2].count("."), "flat" in each[1].name))
    for match, path in kernels:
        about = f"{path}, the last stage of its kernel that fails"
        yield Start(path, read_bytes(path), about, group=match[1])

"""A reproducer of `opt` or `llc` as LLVM's own tests are written: a pipe that ends in FileCheck.

The checks never quote the compiler's output, which a fix is free to change. They ask for what the
failure denies: that the functions come out with what they must keep, that no cycle has two
entries, or that the compiled code prints the right values.
"""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath

from ...base.programs import limited, split_limit, without_timeout
from ..fixture import Fixture
from .checks import of_assembly, of_ir
from .llvm_ir import printing_main, with_named_values, without_comments
from .script import as_text, lit_word

_RUN_SECONDS = 10  # for compiled code that once did not end; it needs milliseconds
_TOOL = re.compile(r"(opt|llc)(-\d+)?")
# What says where the output goes, and a limit whose number means nothing to another version.
_LEFT_OUT = re.compile(r"--?(S|disable-output|o=.*|opt-bisect-limit=.*)|-")
_LLVMLITE_LLC = re.compile(r"""from_triple\(.([\w.-]+).\).*?cpu=.(\w*)., opt=(\d)""", re.S)
_LLVMLITE_OPT = re.compile(r"create_pipeline_tuning_options\((\d)\)")


@dataclass(frozen=True, slots=True)
class FileCheckTest:
    run: str
    checks: tuple[str, ...]
    body: str


def as_filecheck(fixture: Fixture, spelt: Callable[[str], str] = str) -> FileCheckTest | None:
    """None if the reproducer does more than these tests can say.

    `spelt` gives the word by which the test runs `opt`, `llc` or `lli`.
    """
    files = {name: as_text(data) or "" for name, data in fixture.reproducer_files}
    source = next(iter(files), "")
    first, *others = without_timeout(fixture.reproducer_command).split(" && ")
    seconds, first = split_limit(first)
    try:
        steps = [shlex.split(step) for step in (first, *others)]
    except ValueError:
        return None
    if not (source.endswith(".ll") and files[source] and fixture.reproducer_command.isprintable()):
        return None
    program, *arguments = _without_llvmlite(steps[0], files) or [""]
    tool, flags = _TOOL.fullmatch(PurePath(program).name), _flags(arguments, source)
    if not tool or flags is None:
        return None
    body = with_named_values(without_comments(files[source]))
    rest = [" ".join(step) for step in steps[1:]]
    start = " ".join(map(lit_word, [spelt(tool[1]), *(_needed(flag, body) for flag in flags)]))
    if seconds:
        start = limited(start, seconds)
    if tool[1] == "llc":
        found = _of_llc(start, of_assembly(body, flags), steps[1:])
    elif not rest:
        found = f'{start} -S "%s" | FileCheck "%s"', of_ir(body, flags)
    elif len(rest) == 2 and "print<cycles>" in rest[0] and "entries" in rest[1]:
        printer = f"{lit_word(spelt('opt'))} '-passes=print<cycles>' -disable-output 2>&1"
        checks = ["CHECK: CycleInfo for function", "CHECK-NOT: entries({{[^)]* }}"]
        found = f'{start} -S "%s" | {printer} | FileCheck "%s"', checks
    elif len(rest) == 1 and (main := printing_main(files.get("main.ll", ""))):
        checks = [f"CHECK{'-NEXT' * bool(k)}: {line}" for k, line in enumerate(main.lines)]
        runner = f"{lit_word(spelt('lli'))} -O0"
        if "does not end" in fixture.output:
            runner = limited(runner, _RUN_SECONDS)
        found = f'{start} -S "%s" | {runner} | FileCheck --match-full-lines "%s"', checks
        body += f"\n\n{main.text}"
    else:
        found = None
    if found is None or re.search(r"\b(RUN|CHECK[\w-]*|XFAIL|REQUIRES|UNSUPPORTED):", body):
        return None
    return FileCheckTest(found[0], tuple(found[1]), body)


def _of_llc(start: str, checks: list[str], rest: list[list[str]]) -> tuple[str, list[str]] | None:
    """An object file cannot be matched, so one that was asked for is made besides."""
    text = f'{start.replace(" -filetype=obj", "").replace(" -filetype=null", "")} "%s" -o -'
    run = f'{text} | FileCheck "%s"'
    if len(rest) == 1 and rest[0][:1] == ["spirv-val"]:
        validator = " ".join(map(lit_word, rest[0][:-1]))
        return f'{run} && {start} "%s" -o - | {validator} -', checks
    if " -filetype=obj" in start:
        run += f' && {start} "%s" -o "%t"'
    return None if rest else (run, checks)


def _flags(arguments: list[str], source: str) -> list[str] | None:
    """Those that do not name the input or the output. None if any other file is named."""
    if source not in arguments:
        return None
    flags = [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if "-o" not in (before, word)
        and word not in (source, "<")
        and not _LEFT_OUT.fullmatch(word)
    ]
    return flags if all(flag.startswith("-") for flag in flags) else None


def _needed(flag: str, body: str) -> str:
    """Without leading passes that have nothing to do, since other versions lack their names."""
    if not re.fullmatch(r"-passes=[\w,-]+", flag):
        return flag
    passes = flag.removeprefix("-passes=").split(",")
    if passes[1:] and passes[0] in ("lower-switch", "lowerswitch") and "switch " not in body:
        del passes[0]
    exits = max(len(re.findall(rf"^\s*{word}\b", body, re.M)) for word in ("ret", "unreachable"))
    if passes[1:] and passes[0] == "mergereturn" and exits < 2:
        del passes[0]
    return f"-passes={','.join(passes)}"


def _without_llvmlite(words: list[str], files: dict[str, str]) -> list[str]:
    """The command for which a reproducer's llvmlite script stands."""
    if len(words) != 4 or words[0] != "python3":
        return words
    script = files.get(words[1], "")
    listed = re.search(r"^for flag in (.*):", script, re.M)
    flags = re.findall(r"""['"](-[^'"]*)""", listed[1]) if listed else []
    if llc := _LLVMLITE_LLC.search(script):
        cpu = [f"-mcpu={llc[2]}"] if llc[2] else []
        return ["llc", f"-O{llc[3]}", f"-mtriple={llc[1]}", *cpu, *flags, "-filetype=obj", words[2]]
    if opt := _LLVMLITE_OPT.search(script):
        return ["opt", f"-passes=default<O{opt[1]}>", *flags, words[2]]
    return words

"""Writes a reproducer of `opt` or `llc` as LLVM's own tests are: a pipe that ends in FileCheck.

The checks never quote the compiler's output, which a fix is free to change. They ask for what the
failure denies: that the functions come out with what they must keep, that no cycle has two
entries, or that the compiled code prints the right values.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePath

from ...base.programs import limited, split_limit
from ...base.reproducer_steps import ReducibleStep, ReproducerStep, RunStep, ToolStep
from ..fixture import Fixture
from .checks import LOWER_SWITCH, checks_on_assembly, checks_on_ir
from .llvm_ir import with_named_values, without_comments
from .printing_main import expected_lines, printing_main
from .script import as_text, lit_word

LLVM_TOOL = re.compile(r"(opt|llc)(-\d+)?")
_LEFT_OUT = re.compile(r"--?(S|disable-output|o=.*|opt-bisect-limit=.*)|-")
"""Flags that say where the output goes, and a limit whose number suits only one version."""
_DIRECTIVE = re.compile(r"\b(RUN|CHECK[\w-]*|XFAIL|REQUIRES|UNSUPPORTED):")
_NO_TEXT = ("-filetype=obj", "-filetype=null")


@dataclass(frozen=True, slots=True)
class FileCheckTest:
    """The parts of a test: its RUN line, its CHECK lines, and the IR that the tool is given."""

    run: str
    checks: Sequence[str]
    body: str


def steps_of(fixture: Fixture) -> tuple[ReproducerStep, ...]:
    """Returns the steps of a fixture's reproducer.

    A target describes its own. A command that comes with none is the user's, as from `reduce
    --run`, and is taken as one program with its arguments.
    """
    if fixture.reproducer_steps:
        return fixture.reproducer_steps
    if not fixture.reproducer_command.isprintable():
        return ()
    seconds, command = split_limit(fixture.reproducer_command)
    try:
        words = shlex.split(command)
    except ValueError:
        return ()
    return (ToolStep(tuple(words), seconds),) if words else ()


def as_filecheck(fixture: Fixture, program_for: Callable[[str], str] = str) -> FileCheckTest | None:
    """Returns a fixture as such a test, or None if its reproducer does more than one can say.

    `program_for` gives the word by which the test runs `opt`, `llc` or `lli`.
    """
    steps = steps_of(fixture)
    if not (fixture.reproducer_files and steps and isinstance(steps[0], ToolStep)):
        return None
    source, data = fixture.reproducer_files[0]
    text = as_text(data) if source.endswith(".ll") else None
    program, *arguments = steps[0].words
    tool, flags = LLVM_TOOL.fullmatch(PurePath(program).name), _flags(arguments, source)
    if text is None or tool is None or flags is None:
        return None
    body = with_named_values(without_comments(text))
    if tool[1] == "llc":
        test = _llc_test(_Tool(program_for("llc"), flags, steps[0].timeout), body, steps[1:])
    else:
        opt = _Tool(program_for("opt"), flags, steps[0].timeout)
        test = _opt_test(opt, body, steps[1:], program_for)
    if test is None or not test.run.isprintable() or _DIRECTIVE.search(test.body):
        return None
    return test


@dataclass(frozen=True, slots=True)
class _Tool:
    """The compiler under test, with no input or output named."""

    program: str
    flags: Sequence[str]
    timeout: int | None

    def command(self, body: str, leaving_out: Sequence[str] = ()) -> str:
        flags = (_without_idle_passes(flag, body) for flag in self.flags if flag not in leaving_out)
        return _in_time(" ".join(map(lit_word, [self.program, *flags])), self.timeout)


def _in_time(command: str, seconds: int | None) -> str:
    return limited(command, seconds) if seconds else command


def _opt_test(
    opt: _Tool, body: str, later: Sequence[ReproducerStep], program_for: Callable[[str], str]
) -> FileCheckTest | None:
    optimise = f'{opt.command(body)} -S "%s"'
    match later:
        case []:
            checks = checks_on_ir(body, opt.flags)
            return FileCheckTest(f'{optimise} | FileCheck "%s"', checks, body)
        case [ReducibleStep()]:
            printer = f"{lit_word(opt.program)} '-passes=print<cycles>' -disable-output 2>&1"
            checks = ["CHECK: CycleInfo for function", "CHECK-NOT: entries({{[^)]* }}"]
            return FileCheckTest(f'{optimise} | {printer} | FileCheck "%s"', checks, body)
        case [RunStep() as run]:
            first, *others = expected_lines(run)
            checks = [f"CHECK: {first}", *(f"CHECK-NEXT: {line}" for line in others)]
            lli = _in_time(f"{lit_word(program_for('lli'))} -O0", run.timeout)
            command = f'{optimise} | {lli} | FileCheck --match-full-lines "%s"'
            return FileCheckTest(command, checks, f"{body}\n\n{printing_main(run)}")
    return None


def _llc_test(llc: _Tool, body: str, later: Sequence[ReproducerStep]) -> FileCheckTest | None:
    """Checks the assembly. An object file cannot be matched, so a second run makes that."""
    command = f'{llc.command(body, leaving_out=_NO_TEXT)} "%s" -o - | FileCheck "%s"'
    match later:
        case []:
            if "-filetype=obj" in llc.flags:
                command += f' && {llc.command(body)} "%s" -o "%t"'
        case [ToolStep(["spirv-val", *flags, _], None)]:
            validator = " ".join(map(lit_word, ["spirv-val", *flags]))
            command += f' && {llc.command(body)} "%s" -o - | {validator} -'
        case _:
            return None
    return FileCheckTest(command, checks_on_assembly(body, llc.flags), body)


def _flags(arguments: list[str], source: str) -> list[str] | None:
    """Returns the arguments that name neither the input nor the output.

    Returns None if one of them is no flag, since it may be a file that the test would lack.
    """
    if source not in arguments:
        return None
    flags = []
    for previous, word in pairwise(["", *arguments]):
        names_output = word == "-o" or previous == "-o"
        if not (names_output or word in (source, "<") or _LEFT_OUT.fullmatch(word)):
            flags.append(word)
    return flags if all(flag.startswith("-") for flag in flags) else None


def _without_idle_passes(flag: str, body: str) -> str:
    """Drops from `-passes=` the first passes that have nothing to do on this IR.

    Their names differ between versions of LLVM, so the test runs on more versions without them.
    """
    if not re.fullmatch(r"-passes=[\w,-]+", flag):
        return flag
    passes = flag.removeprefix("-passes=").split(",")
    if len(passes) > 1 and passes[0] in LOWER_SWITCH and "switch " not in body:
        del passes[0]
    exits = max(len(re.findall(rf"^\s*{word}\b", body, re.M)) for word in ("ret", "unreachable"))
    if len(passes) > 1 and passes[0] == "mergereturn" and exits < 2:
        del passes[0]
    return f"-passes={','.join(passes)}"

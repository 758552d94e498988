"""Screens the options of `opt` and `llc`, which clang takes too, after `-mllvm`."""

import re
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cache

from ....base.programs import require
from ...pipelines.opt import OptPipeline
from .screened import ScreenedOptions, is_plain, speaks_of_files


class _Takes(Enum):
    """The kind of value that an option takes."""

    NOTHING = auto()
    PLAIN = auto()  # a number, or one of a list of names
    TEXT = auto()  # that is known to name no file
    PIPELINE = auto()
    INPUT_FILE = auto()
    UNKNOWN_TEXT = auto()


_KNOWN = {
    _Takes.NOTHING: r"O[0-3sz]|S|f|disable-output|verify-(?:each|machineinstrs)|amdgpu-use-native",
    _Takes.PLAIN: r"O|filetype|relocation-model|code-model",
    _Takes.PIPELINE: r"p|passes|passes-ep-[\w-]+|run-pass",
    _Takes.TEXT: (
        r"m(?:triple|arch|cpu|attr)|x|M|target-abi|data-layout|aa-pipeline|trap-func"
        r"|(?:start|stop)-(?:before|after)|opt-bisect|opt-disable|(?:en|dis)able-builtin"
        r"|force-(?:remove-)?attribute|internalize-public-api-list|binutils-version"
        r"|basic-block-sections|break-anti-dependencies|reserve-regs-for-regalloc"
        r"|pass-remarks(?:-analysis|-missed|-filter)?|\w+-(?:disable|only-enable)-rule"
        r"|amdgpu-sched-strategy|sve-tail-folding|x86-align-branch|spirv-ext"
        r"|sbvec-(?:passes|collect-seeds)|polly-(?:only|ignore)-func"
    ),
    _Takes.INPUT_FILE: (
        r"(?:sample-|pgo-test-|fs-|memory-)?profile-(?:remapping-)?file|cs-profile-path"
        r"|use-ctx-profile|summary-file|\w+-read-summary|memprof-import-summary|dfsan-abilist"
        r"|extract-blocks-file|internalize-public-api-file|rewrite-map-file|[\w-]+-inline-replay"
    ),
}
# These only say where output goes, or print more of it, so no failure is lost with them.
_ONLY_OUTPUT = re.compile(
    r"o|print-.*|filter-(?:print-funcs|passes)|debug(?:-only|-pass.*)?|time-.*|stats.*"
    r"|ir-dump-directory|info-output-file|pass-remarks-output|crash-diagnostics-dir"
)
# A line of `--help-list-hidden`, such as `  --inline-threshold=<int>  - Control the amount`.
_LISTED = re.compile(
    r"^ +--?(?P<name>[^\s=\[]+)(?P<optional>\[?)(?:[= ]<(?P<value>[^>]*)>.*?)?"
    r" +-(?: (?P<description>.*))?$",
    re.MULTILINE,
)
_PLAIN_VALUES = ("uint", "int", "ulong", "long", "number", "N", "x", "seed", "value")
_DESCRIBES_FILES = re.compile(
    r"\b(?:to|into|creates?) (?:an? |the )?(?:\S+ )?files?\b|\bdot\b|graphviz|pop up", re.IGNORECASE
)


def screen_llvm(
    tool: Sequence[str], arguments: Sequence[str], find: Callable[[str], str]
) -> ScreenedOptions:
    """Screens LLVM's options. `tool` is the command that lists them, given `--help-list-hidden`."""
    screened, rest = ScreenedOptions(), list(arguments)
    while rest:
        word = rest.pop(0)
        if not word.startswith("-") or word == "-":
            screened.kept.append(word)
            continue
        option, has_value, value = word.partition("=")
        name = option.lstrip("-")
        takes, is_allowed = _about(name, tuple(tool))
        if not has_value and takes is not _Takes.NOTHING and rest:
            value = rest.pop(0)
            word = f"{option}={value}"
        if is_allowed and takes is _Takes.PIPELINE:
            screened.kept.append(f"{option}={screen_pipeline(value, screened)}")
        elif is_allowed and takes is _Takes.INPUT_FILE:
            screened.kept.append(f"{option}={find(value)}")
        elif is_allowed and (takes is _Takes.TEXT or is_plain(value)):
            screened.kept.append(word)
        else:
            screened.drop(word, only_output=bool(_ONLY_OUTPUT.fullmatch(name)))
    return screened


def screen_pipeline(text: str, screened: ScreenedOptions) -> str:
    """Returns a pipeline without the passes that write or show files, or are given a path."""
    passes, kept = OptPipeline.parse(text).passes, []
    for each in passes:
        if all(map(_is_harmless, (each.text, *(adaptor for _, adaptor in each.adaptors)))):
            kept.append(each)
        else:
            screened.drop(f"the pass {each.text}")
    if passes and len(kept) == len(passes):
        return text
    return OptPipeline(tuple(kept)).text() or "verify"


def _is_harmless(pass_text: str) -> bool:
    """Whether a pass writes nothing: true of `loop-unroll<O2>`, but not `dot-cfg` or `x<a=/b>`."""
    parts = re.split(r"[<>;\[\]|]", pass_text.strip())
    names = (part.partition("=")[0] for part in parts)
    return all(map(is_plain, parts)) and not any(map(speaks_of_files, names))


def _about(name: str, tool: tuple[str, ...]) -> tuple[_Takes, bool]:
    """Returns what an option takes, and whether it may stay. Only unusual ones need the tool."""
    for takes, names in _KNOWN.items():
        if re.fullmatch(names, name):
            return takes, True
    if name == "o":
        return _Takes.UNKNOWN_TEXT, False
    return _listed_options(tool).get(name, (_Takes.NOTHING, False))


@cache
def _listed_options(tool: tuple[str, ...]) -> dict[str, tuple[_Takes, bool]]:
    """Reads from a tool's help what each option takes, and whether it may stay."""
    listing = require(tool[0]).run([*tool[1:], "--help-list-hidden"]).text
    options: dict[str, tuple[_Takes, bool]] = {}
    for match in _LISTED.finditer(listing):
        name, value = match["name"], match["value"]
        is_allowed = not (
            value not in (None, *_PLAIN_VALUES)
            or speaks_of_files(name)
            or _ONLY_OUTPUT.fullmatch(name)
            or _DESCRIBES_FILES.search(match["description"] or "")
        )
        if value is None or match["optional"]:
            takes = _Takes.NOTHING
        else:
            takes = _Takes.PLAIN if value in _PLAIN_VALUES else _Takes.UNKNOWN_TEXT
        # One whose value may be left out is listed twice, and first without it.
        options.setdefault(name, (takes, is_allowed))
    return options

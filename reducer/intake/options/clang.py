"""Screens the options of `clang -cc1`. Its help lists only some of them, so it is not asked."""

import re
from collections.abc import Callable, Sequence

from .llvm import screen_llvm
from .screened import ScreenedOptions, is_plain, speaks_of_files

# Each of these is followed by a word that it only reads, or copies into its output.
_READS_NEXT_WORD = re.compile(
    r"-(?:[DUIF]|include|imacros|include-pch|i(?:system|quote|dirafter|sysroot|framework|prefix)"
    r"|iwithprefix(?:before)?|(?:internal|internal-externc|c|cxx|objc|objcxx)-isystem"
    r"|internal-iframework|i?vfsoverlay|resource-dir|main-file-name|(?:aux-)?triple"
    r"|(?:aux-)?target-(?:cpu|feature|abi|linker-version)|tune-cpu|darwin-target-variant-triple"
    r"|mlink-(?:builtin-bitcode|bitcode-file)|fcuda-include-gpubinary|fopenmp-host-ir-file-path"
    r"|fdebug-compilation-dir|dwarf-debug-flags|record-command-line|default-function-attr"
    r"|split-dwarf-file|x)"
)
# The same, for options that are one word.
_READS_OWN_WORD = re.compile(
    r"-(?:[DUI].+|[WR].*|(?:f(?:(?:debug|coverage)-compilation-dir|\w+-prefix-map|module-map-file"
    r"|module-file|prebuilt-module-path|profile-(?:instrument-use(?:-path)?|sample-use|list)"
    r"|profile-remapping-file|sanitize-(?:system-|coverage-)?(?:ignore|allow|black)list"
    r"|thinlto-index|embed-offload-object|objc-runtime)|-embed-dir|-dependent-lib|-linker-option"
    r"|object-file-name)=.*|ast-dump[\w=-]*|fdump-[\w-]+|f(?:no-)?diagnostics-show-[\w-]+)",
    re.DOTALL,
)
# These only say where output goes, so no failure is lost with them.
_OUTPUT_IN_NEXT_WORD = re.compile(
    r"--?(?:o|dependency-(?:file|dot)|M[TQ]|serialize-diagnostic(?:s|-file)|opt-record-file"
    r"|split-dwarf-output|stack-usage-file|header-include-file|diagnostic-log-file|dumpdir"
    r"|module-dependency-dir|coverage-(?:notes|data)-file)"
)
_OUTPUT_IN_OWN_WORD = re.compile(r"-(?:ftime-trace|stats-file|save-temps|coverage-\w+-file).*")
_SWITCH = re.compile(r"--?[A-Za-z][\w+.-]*", re.ASCII)


def screen_clang(
    program: str, arguments: Sequence[str], find: Callable[[str], str]
) -> ScreenedOptions:
    """Screens clang's own options, and those that it hands to LLVM with `-mllvm`."""
    screened, for_llvm = ScreenedOptions(), list[str]()
    rest = [word for word in arguments if word != "-Xclang"]
    while rest:
        word = rest.pop(0)
        if word == "-mllvm":
            for_llvm += _take(rest)
        elif _OUTPUT_IN_NEXT_WORD.fullmatch(word):
            screened.drop(word, *_take(rest), only_output=True)
        elif _READS_NEXT_WORD.fullmatch(word):
            value = _take(rest)
            # If a switch before this one did take a word, this value would become an option.
            if value and (not value[0].startswith("-") or _is_inert(value[0])):
                screened.kept += [word, *value]
            else:
                screened.drop(word, *value)
        else:
            values = []
            while word.startswith("-") and "=" not in word and rest and rest[0][:1] != "-":
                values += _take(rest)
            if (_READS_OWN_WORD.fullmatch(word) or _is_inert(word)) and all(map(is_plain, values)):
                screened.kept += [word, *values]
            else:
                screened.drop(word, *values, only_output=bool(_OUTPUT_IN_OWN_WORD.fullmatch(word)))
    llvm = screen_llvm([program, "-cc1", "-mllvm"], for_llvm, find)
    for option in llvm.kept:
        if option.startswith("-"):
            screened.kept += ["-mllvm", option]
        else:
            screened.drop("-mllvm", option)
    for option in llvm.dropped:
        screened.drop("-mllvm", option, only_output=not llvm.may_matter)
    return screened


def _take(words: list[str]) -> list[str]:
    """Removes the first word, and returns it in a list, which is empty if there was none."""
    return [words.pop(0)] if words else []


def _is_inert(word: str) -> bool:
    """Whether a word is a switch, or an option with a value that is no path."""
    option, _, value = word.partition("=")
    name = option.lstrip("-")
    is_option = bool(_SWITCH.fullmatch(option)) and is_plain(name)
    names_folder = name.endswith(("-path", "-dir", "-directory"))
    return is_option and is_plain(value) and not (speaks_of_files(name) or names_folder)

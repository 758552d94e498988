"""Screens the options of `spirv-opt`, `spirv-val` and `spirv-cross`."""

import re
from collections.abc import Sequence

from .screened import ScreenedOptions, is_plain

_ONLY_OUTPUT = re.compile(r"-o|--output|--print-all|--time-report")
# `-Oconfig` names a file of more options. Apart from that, and from those above, each option of
# these tools is a pass or a setting, whose values are numbers and names.
_SETTING = re.compile(r"-Os?|-V|--[a-z][a-z0-9-]*")
_MODULE = re.compile(r"%s|[^-].*\.spv|-")


def screen_spirv(arguments: Sequence[str]) -> ScreenedOptions:
    screened, rest = ScreenedOptions(), list(arguments)
    while rest:
        word = rest.pop(0)
        option, _, value = word.partition("=")
        if not word.startswith("-") or word == "-":
            screened.kept.append(word)
        elif _ONLY_OUTPUT.fullmatch(option):
            path = [rest.pop(0)] if rest and word in ("-o", "--output") else []
            screened.drop(word, *path, only_output=True)
        else:
            values = []
            while rest and not rest[0].startswith("-") and not _MODULE.fullmatch(rest[0]):
                if not is_plain(rest[0]) and len(rest) == 1:
                    break  # the module, with an unusual suffix
                values.append(rest.pop(0))
            if _SETTING.fullmatch(option) and all(map(is_plain, (value, *values))):
                screened.kept += [word, *values]
            else:
                screened.drop(word, *values)
    return screened

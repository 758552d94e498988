"""Hides the names of functions from a compiler, which may know what a function of that name does.

LLVM knows hundreds of them, such as `strncmp` and OpenCL's `pow`, and each back end adds its own.
A stand-in for one is not that function, so no list of them is kept: every name is hidden.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from ..formats.llvm.syntax import NAME, WORD_START, closing, mask, unmask
from .module import is_unnamed

_MARK = "renamed"
_CFGCUTS_OWN = re.compile(rf'@"?(?:observe\.|{_MARK}\.)|.*\.{_MARK}$')
_ORDINARY = re.compile(r"@[A-Za-z]\w*")
_SYMBOL = re.compile(rf"@{NAME}|{WORD_START}\${NAME}")
_BEFORE_ATTRIBUTES = re.compile(r"(?:\s*(?:(?:local_)?unnamed_addr|addrspace\s*\([^)]*\)))*")


def may_be_known(name: str) -> bool:
    """Whether a compiler may know a function by this name. An intrinsic does not count, since the
    interpreter knows it too, and nor does a name that cfgcut made."""
    is_ours = _CFGCUTS_OWN.match(unmask(name))
    return not (is_ours or name.startswith("@llvm.") or is_unnamed(name))


def new_names(names: Iterable[str]) -> list[dict[str, str]]:
    """Gives one or two ways to rename some functions. Either hides them all.

    The old name stays a part of the new one, at its start or at its end, so that a command which
    picks lines by a name still finds them. A reserved or mangled name is always given a prefix,
    since compilers know those by how they begin: AMDGPU takes `_Z3powff.x` for `pow`.
    """
    prefixed = {name: _prefixed(name) for name in names}
    suffixed = {name: f"{name}.{_MARK}" for name in prefixed if _ORDINARY.fullmatch(name)}
    return [prefixed | suffixed, prefixed] if suffixed else [prefixed]


def renamed(text: str, names: Mapping[str, str]) -> str:
    """Renames functions, and the comdats that are named after them. Comments become blank."""

    def respelled(match: re.Match[str]) -> str:
        sigil, name = match[0][0], f"@{match[0][1:]}"
        return sigil + names.get(name, name)[1:]

    return unmask(_SYMBOL.sub(respelled, mask(text)))


def restored(text: str, names: Mapping[str, str]) -> str:
    """Gives the functions of a compiled module their old names again."""
    code = mask(text)
    for old, new in names.items():
        # The compiler may have declared the library's function of that name, to call it itself.
        if re.search(rf"{re.escape(new)}\s*\(", code):
            code = re.sub(rf"(?m)^declare [^@\n]*{re.escape(old)}\(.*\n", "", code)
    return renamed(unmask(code), {new: old for old, new in names.items()})


def with_nobuiltin(text: str, names: Collection[str]) -> str:
    """Marks the definitions of some functions `nobuiltin`, which tells LLVM to go by their
    bodies and not by their names."""
    code, pieces, position = mask(text), [], 0
    for head in re.finditer(rf"{WORD_START}define\b[^@]*(@{NAME})\s*\(", code):
        if head[1] in names:
            skipped = _BEFORE_ATTRIBUTES.match(code, closing(code, head.end() - 1))
            assert skipped, "the pattern matches an empty text too"
            pieces += [text[position : skipped.end()], " nobuiltin "]
            position = skipped.end()
    return "".join([*pieces, text[position:]])


def _prefixed(name: str) -> str:
    if name.startswith('@"'):
        return "@" + mask(f'"{_MARK}."')[:-1] + name[2:]
    return f"@{_MARK}.{name[1:]}"

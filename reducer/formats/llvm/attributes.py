"""Drops attributes and flags. A part is one kind of them, wherever it stands."""

import re
from collections.abc import Callable, Sequence

from ...edits import Aspect
from ..ssa.dialect import Dialect, Simplifier
from ..ssa.model import Program
from .model import Kind, of_kind, rewrite_function, rewrite_global
from .syntax import WORD_END, WORD_START, mask
from .writer import code_of

_FLAGS = (
    "dso_local|local_unnamed_addr|unnamed_addr|hidden|protected|internal|private|linkonce_odr"
    "|weak_odr|available_externally|fastcc|coldcc|tail|notail|nuw|nsw|nusw|exact|disjoint|nneg"
    "|samesign|inbounds|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc"
)
# Each goes with its arguments, if it has any: a later LLVM may give some to one that had none.
_ATTRIBUTES = (
    "noundef|nonnull|noalias|nocapture|nofree|readonly|readnone|writeonly|writable|returned"
    "|signext|zeroext|inreg|dead_on_unwind|dead_on_return|allocptr|allocalign|nounwind|noinline"
    "|optnone|alwaysinline|dereferenceable|dereferenceable_or_null|captures|range|initializes"
    "|nofpclass"
)
_BRACKETED = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_ATTRIBUTE = re.compile(
    rf"{WORD_START}(?:({_FLAGS}){WORD_END}|({_ATTRIBUTES}){WORD_END}(?:\s*{_BRACKETED})?) ?"
    rf"|(?:,\s*| )(align|section|comdat){WORD_END}"
    rf"(?:\s+\d+|(?<=section)\s*\"[^\"]*\"|\s*\([^()]*\)|(?<=comdat))"
    r"| (personality) [^!{\n]*"
    rf"|{WORD_START}[a-z]\w*{_BRACKETED}"  # unknown, so its arguments are not attributes
)
_SPARE_SPACE = re.compile(r"(?<=\S) +(?=[,)]|$)|(?<=\S) (?= )")
_GROUP_ITEM = re.compile(rf'("[^"]*"|[a-z_]\w*)(?:\s*{_BRACKETED}|\s*=\s*(?:"[^"]*"|\w+))? ?')
_GROUP = re.compile(r" ?(#\d+)")
_OF_THE_ENTRY_POINT = mask('"hlsl."')[:-1]
_ATOMIC = re.compile(rf"{WORD_START}(?:atomic|atomicrmw|cmpxchg){WORD_END}")
_UNWINDING = re.compile(rf"{WORD_START}(?:landingpad|cleanuppad|catchswitch|resume){WORD_END}")
_ATTRIBUTED = (Kind.DECLARATION, Kind.VARIABLE)


def _word(match: re.Match[str]) -> str:
    """Returns the name of the attribute that was matched, or "" for an unknown one."""
    return match[match.lastindex] if match.lastindex else ""


def _parts(dialect: Dialect) -> list[str]:
    program, words = dialect.program, dict[str, None]()
    for code in (
        *map(code_of, program.functions),
        *[s.form for s in of_kind(program, *_ATTRIBUTED)],
    ):
        words.update(dict.fromkeys(map(_word, _ATTRIBUTE.finditer(code))))
    for group in of_kind(program, Kind.ATTRIBUTES):
        words.update(dict.fromkeys(_GROUP_ITEM.findall(group.form.partition("{")[2])))
    return [word for word in words if word and not word.startswith(_OF_THE_ENTRY_POINT)]


def _drop(dialect: Dialect, parts: Sequence[str]) -> Program:
    program, chosen = dialect.program, set(parts)
    if "noinline" in chosen:
        chosen.add("optnone")  # which is only valid with it

    def in_group(code: str) -> str:
        head, brace, items = code.partition("{")
        return head + brace + _GROUP_ITEM.sub(lambda m: "" if _word(m) in chosen else m[0], items)

    groups = {s.result: rewrite_global(s, in_group) for s in of_kind(program, Kind.ATTRIBUTES)}
    empty = {name for name, group in groups.items() if not group.form.partition("{")[2].strip(" }")}

    def plainer(whole: str) -> Callable[[str], str]:
        """Returns what drops the chosen attributes from a piece of the entity with this code."""
        dropped = chosen - _required(whole)

        def without(match: re.Match[str]) -> str:
            is_atomic = _word(match) == "align" and _ATOMIC.search(match.string)
            return "" if _word(match) in dropped and not is_atomic else match[0]

        def change(code: str) -> str:
            code = _GROUP.sub(
                lambda m: "" if m[1] in empty else m[0], _ATTRIBUTE.sub(without, code)
            )
            return _SPARE_SPACE.sub("", code)

        return change

    globals_ = tuple(
        rewrite_global(s, plainer(s.form)) if s.op in _ATTRIBUTED else groups.get(s.result, s)
        for s in program.globals
        if s.result not in empty
    )
    functions = tuple(rewrite_function(f, plainer(code_of(f))) for f in program.functions)
    return program._replace(globals=globals_, functions=functions)


def without_attributes(code: str) -> str:
    """Strips the known attributes and flags, unless the code is an atomic access."""

    def without(match: re.Match[str]) -> str:
        return match[0] if not _word(match) or _ATOMIC.search(code) else ""

    return _SPARE_SPACE.sub("", _GROUP.sub("", _ATTRIBUTE.sub(without, code)))


def _required(code: str) -> set[str]:
    """Returns the attributes that a function's calling convention or body cannot do without."""
    required = set()
    if "amdgpu_cs_chain" in code or "@llvm.amdgcn.cs.chain" in code:
        required.add("inreg")
    if "personality" in code and _UNWINDING.search(code):
        required.add("personality")
    return required


ATTRIBUTES = Simplifier(Aspect.ATTRIBUTES, _parts, _drop)

"""Edits signatures, calls and inlined bodies in LLVM's syntax."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress

from ..ssa.model import Function, Program, Statement, cached
from .model import END_OF_FILE, Form, Kind, entity, of_kind, symbols_in, with_head
from .syntax import WORD_END, WORD_START, closing, first_type, mask, split, type_span
from .writer import code_of

_KERNEL = re.compile(r"\b(?:amdgpu_(?:kernel|[cpvghel]s)|ptx_kernel|spir_kernel)\b")
_SHADER = mask('"hlsl.shader"')
# The attributes and flags that describe a result, and may not fit another type.
_OF_A_RESULT = re.compile(
    rf"{WORD_START}(?:noundef|nonnull|noalias|signext|zeroext|noext|inreg|align\s*\d*|range"
    rf"|dereferenceable\w*|nofpclass|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc){WORD_END}"
    r"\s*(?:\([^()]*\)\s*)?"
)
_TIED_TO_THE_RESULT = re.compile(rf" (?:returned{WORD_END}|sret\s*\([^()]*\))")
_PERSONALITY = re.compile(r"\bpersonality [^!]*[^!\s]")
_LOCATION = re.compile(r", !dbg (!\d+)")
_RECORD_LOCATION = re.compile(r"!\d+(?=\s*\)$)")
_INLINED_AT = re.compile(r", inlinedAt: (!\d+)")
_ASSIGNMENT = re.compile(r", !DIAssignID !\d+")
_BUNDLE = re.compile(r'"[^"]*"\s*\([^()]*%s\s*\)')


def attribute_text(program: Program, function: Function) -> str:
    """Returns what follows a function's parameters, and the attribute groups that it names."""
    after, definitions = function.definition.form.after, program.definitions()
    groups = [definitions.get(name) for name in symbols_in(after, None) if name[0] == "#"]
    return " ".join([after, *[group.form for group in groups if group]])


def is_shader(program: Program, function: Function) -> bool:
    return _SHADER in attribute_text(program, function)


def is_kernel(program: Program, function: Function) -> bool:
    before = function.definition.form.before
    return _KERNEL.search(before) is not None or function.name in _annotated(program)


@cached
def _annotated(program: Program) -> set[str]:
    """Returns the functions that `!nvvm.annotations` names, which marks them as kernels."""
    definitions = program.definitions()
    listed = definitions.get("!nvvm.annotations")
    nodes = (definitions.get(name) for name in symbols_in(listed.form if listed else "", None))
    return {name for node in nodes if node for name in symbols_in(node.form, None)}


def _returning(code: str, type_: str) -> str:
    """Gives a head or a call another return type, and drops the attributes of the old one."""
    start, end = type_span(code) or (code.rfind(" ") + 1, len(code))
    return _OF_A_RESULT.sub("", code[:start]) + type_ + code[end:]


def with_signature(function: Function) -> Function:
    """Rewrites a function's head, if its return type has changed."""
    before, type_ = function.definition.form.before, function.definition.type or "void"
    if (first_type(before) or before.split()[-1]) == type_:
        return function
    parameters = tuple(
        s._replace(form=Form(_TIED_TO_THE_RESULT.sub("", s.form.text))) for s in function.parameters
    )
    return with_head(function._replace(parameters=parameters), before=_returning(before, type_))


def with_arguments(call: Statement, stays: Sequence[bool], void: bool) -> Statement:
    """Returns a call with only the arguments that `stays` marks, and if `void`, no result."""
    text, types, count = call.form
    callee = text.index("%s")
    start = text.index("(", callee)
    end = closing(text, start) - 1
    arguments = ", ".join(compress(split(text[start + 1 : end]), stays))
    head, (begin, stop) = text[:callee], type_span(text[:callee]) or (0, 0)
    if stop:  # a call need not spell the callee's parameters, which are no longer these
        head = head[:begin] + (call.type or "void") + head[stop:]
    if void:
        head, arguments = _returning(head, "void"), _TIED_TO_THE_RESULT.sub("", arguments)
        note = "".join(match[0] for match in _LOCATION.finditer(call.note))
        call = call._replace(result=None, type="void", note=note)
    keeps = (True, *stays, *[True] * (len(types) - count - 1))
    form = Form(f"{head}%s({arguments}{text[end:]}", tuple(compress(types, keeps)), sum(stays))
    return call._replace(operands=tuple(compress(call.operands, keeps)), form=form)


def without_bundle(call: Statement, index: int) -> Statement | None:
    """Returns the call without the operand bundle that holds this operand and no other."""
    text, types, count = call.form
    if index <= count:
        return None
    start = text.index("[", closing(text, text.index("(", text.index("%s"))))
    bundles, end = split(text[start + 1 : closing(text, start) - 1]), closing(text, start)
    owners = [bundle for bundle in bundles for _ in range(bundle.count("%s"))]
    owner = owners[index - count - 1]
    if not _BUNDLE.fullmatch(owner) or owner.count("%s") > 1:
        return None
    bundles.remove(owner)
    listed = f" [ {', '.join(bundles)} ]" if bundles else ""
    form = Form(
        text[:start].rstrip() + listed + text[end:], types[:index] + types[index + 1 :], count
    )
    return call._replace(operands=call.operands[:index] + call.operands[index + 1 :], form=form)


def prepare_to_inline(caller: Function, callee: Function, call: Statement) -> Function | None:
    """Gives the caller the callee's personality. Returns None if the call cannot be inlined."""
    head, code = callee.definition.form, code_of(callee)
    types = tuple(parameter.type for parameter in callee.parameters)
    if head.variadic or call.form.types[1:] != types or "musttail" in code + call.form.text:
        return None
    if any(word in code for word in ("indirectbr", "callbr", "@llvm.localescape", "@llvm.coro.")):
        return None
    personality, after = _PERSONALITY.search(head.after), caller.definition.form.after
    if personality is None or personality[0] in after:
        return caller
    attributes, mark, attachments = after.partition("!")
    after = f"{attributes.strip()} {personality[0]} {mark}{attachments}".strip()
    return None if "personality" in attributes else with_head(caller, after=after)


class Locations:
    """Makes the source locations of inlined code, which name the call that it stands for."""

    def __init__(self, program: Program, added: list[Statement]) -> None:
        self._nodes = {s.result: s.form for s in of_kind(program, Kind.NODE)}
        self._number = max((int(name[1:19]) for name in self._nodes if name), default=0)
        self._added = added

    def relocator(self, call: Statement) -> Callable[[Statement], Statement | None]:
        """Returns what gives an inlined statement a location that is `inlinedAt` this call."""
        site = "".join(_LOCATION.findall(call.note))

        @cache
        def moved(location: str) -> str:
            chain = [location]
            while outer := _INLINED_AT.search(self._nodes.get(chain[-1], "")):
                if outer[1] in chain:
                    break
                chain.append(outer[1])
            new = site
            for old in reversed(chain):
                fields = _INLINED_AT.sub("", self._nodes.get(old, "").partition("=")[2]).strip()
                new = self._node(f"{fields.removesuffix(')')}, inlinedAt: {new})")
            return new

        def relocated(s: Statement) -> Statement | None:
            text, note = s.form.text.removeprefix("tail "), _ASSIGNMENT.sub("", s.note)
            if s.op in ("record", "debug") and (
                not site or "dbg_assign" in text or ".assign" in str(s.operands[:1])
            ):
                return None
            if s.op == "record":
                text = _RECORD_LOCATION.sub(lambda match: moved(match[0]), text)
            elif site and s.op == "call" and not _LOCATION.search(note):
                note += f", !dbg {site}"
            else:
                note = _LOCATION.sub(lambda m: f", !dbg {moved(m[1])}" if site else "", note)
            return s._replace(note=note, form=s.form._replace(text=text))

        return relocated

    def _node(self, fields: str) -> str:
        self._number += 1
        name = f"!{self._number}"
        self._nodes[name] = f"{name} = {fields}"
        self._added.append(entity(Kind.NODE, name, self._nodes[name], END_OF_FILE))
        return name

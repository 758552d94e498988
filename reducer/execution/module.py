"""A module as the interpreter sees it: its types, symbols, constants and attributes."""

import math
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from ..formats.llvm import instructions
from ..formats.llvm.model import Kind, of_kind
from ..formats.llvm.syntax import TOKEN, closing, split, type_span, unmask
from ..formats.llvm.writer import write_module
from ..formats.ssa.model import Program
from . import floats
from .encoding import encode
from .operations import operation
from .placement import BUFFER_BYTES
from .types import SizedType, Types
from .values import (
    NULL,
    POISON,
    UNDEF,
    UNKNOWN,
    WORKGROUP_SPACE,
    Partial,
    Pointer,
    Region,
    Unsupported,
    Value,
)

_VARIABLE = re.compile(r"=(?P<before>[^=]*?)\b(?P<kind>global|constant|alias|ifunc)\s")
_EXTERNAL = re.compile(r"\s*=\s*extern(?:al|_weak)\b")
LOCAL_LINKAGE = re.compile(r"\b(?:internal|private|linkonce(?:_odr)?|available_externally)\b")
_SPECIAL_VARIABLES = (
    "@llvm.used",
    "@llvm.compiler.used",
    "@llvm.global_ctors",
    "@llvm.global_dtors",
)
_ABOUT_INPUTS = re.compile(
    r"\b(?:tbaa|noalias|alias\.scope|invariant|readonly|readnone|memory|nofpclass)\b|-fp-math"
)
_WORDS = {"true": 1, "false": 0, "null": NULL, "none": UNKNOWN}
PADDING = Partial(0, 0xFF)
"""A byte of an initialiser that LLVM reads now as undef and now as zero."""
_ZEROS = {"int": 0, "float": 0.0, "pointer": NULL, "void": UNKNOWN}


class FunctionHead(NamedTuple):
    """The code of a function's head, or of a call."""

    before: str  # the convention, and the result with its attributes
    parameters: list[str]
    after: str  # the function's attributes


def layout_of(program: Program) -> str:
    return _target(program, "datalayout")


def triple_of(program: Program) -> str:
    return _target(program, "triple")


def _target(program: Program, key: str) -> str:
    pattern = re.compile(rf'target {key} ?= ?"([^"]*)"')
    matches = (pattern.match(s.form) for s in of_kind(program, Kind.DIRECTIVE))
    return next((unmask(match[1]) for match in matches if match), "")


class LoadedModule:
    """Answers the interpreter's questions about a module.

    Nothing is looked at until a run reaches it, so the rest may hold anything.
    """

    def __init__(self, program: Program, layout: str) -> None:
        self.program, self.layout = program, layout
        named = {s.result or "": s.form.partition("=")[2] for s in of_kind(program, Kind.TYPE)}
        self.triple = triple_of(program)
        self.types = Types(layout, named, self.triple)
        self.functions = {function.name: function for function in program.functions}
        self.declarations = {s.result: s.form for s in of_kind(program, Kind.DECLARATION)}
        self.symbol = cache(self._symbol)
        self.entry_calls: dict[str, Any] = {}
        """What `calls.entry_call` has worked out for each entry."""
        self._promises: dict[str, bool] = {}
        self.variables = {unmask(s.result or ""): s.result for s in of_kind(program, Kind.VARIABLE)}

    @cached_property
    def launch_settings(self) -> str:
        """All the text in which a kernel may bound the size of its blocks."""
        codes = [s.form for s in of_kind(self.program, Kind.ATTRIBUTES, Kind.NODE)]
        return unmask(" ".join(codes + [f.definition.form.after for f in self.functions.values()]))

    @cached_property
    def callees(self) -> set[str]:
        """The functions that the module declares, and the intrinsics that it calls, which need no
        declaration."""
        calls = (s for f in self.program.functions for s in f.steps() if s.op == "call")
        called = {s.operands[0] for s in calls if s.operands}
        intrinsics = {name for name in called if isinstance(name, str) and is_intrinsic(name)}
        return intrinsics | {name for name in self.declarations if name}

    def promises_about_inputs(self, entry: str) -> bool:
        """Whether the module makes a promise that pointers which share a buffer, a stand-in that
        overwrites memory, or a NaN might break unnoticed."""
        if entry not in self._promises:
            self._promises[entry] = any(map(_ABOUT_INPUTS.search, self._promising_code(entry)))
        return self._promises[entry]

    def _promising_code(self, entry: str) -> Iterator[str]:
        for name, function in self.functions.items():
            before, parameters, after = self.signature(name)
            listed = " ".join(parameters)
            yield listed.replace("noalias", "") if name == entry else listed  # inputs keep that one
            yield unmask(f"{before} {after}")
            yield from (s.note for s in function.steps() if s.note)

    def attributes(self, name: str) -> str:
        """Returns what follows the parameters of a function that is defined or declared."""
        return self.signature(name).after

    def text(self) -> str:
        return write_module(self.program).decode(errors="surrogateescape")

    def is_function(self, name: str) -> bool:
        return name in self.functions or name in self.declarations or is_intrinsic(name)

    def external_variables(self) -> list[str]:
        """Returns the variables that the module declares and another must define."""
        found = of_kind(self.program, Kind.VARIABLE)
        return [s.result for s in found if s.result and _EXTERNAL.match(s.form, len(s.result))]

    def visible_variables(self) -> list[Region]:
        """Returns the objects of the variables that another module defines or can name."""
        found = []
        for shown, name in self.variables.items():
            with suppress(Unsupported):  # no judged run touches it
                region = getattr(self.symbol(name), "region", None)
                is_own = region and region.name == shown and not shown.startswith("@llvm.")
                if region and is_own and (region.is_visible or region.is_input):
                    found.append(region)
        return found

    def signature(self, name: str) -> FunctionHead:
        """Returns the head of a function that is defined or declared, with its groups
        written out."""
        if function := self.functions.get(name):
            head = function.definition.form
            parameters = [each.form.text for each in function.parameters]
            if head.variadic:
                parameters.append("...")
            return FunctionHead(head.before, parameters, self.expanded(head.after))
        return signature_of(self.expanded(self.declarations[name]), name)

    def code_of(self, name: str) -> str:
        """Returns what follows the name of an attribute group, a metadata node or a global."""
        found = self.program.definitions().get(name)
        return found.form.partition("=")[2] if found and isinstance(found.form, str) else ""

    def expanded(self, code: str) -> str:
        """Returns code with each attribute group written out."""
        return re.sub(r"#\d+", lambda group: self.code_of(group[0]), code)

    def typed(self, code: str) -> tuple[SizedType, Value]:
        """Reads a constant that follows its type."""
        type_, text = self._parted(code)
        return type_, self.constant(text, type_)

    def constant(self, text: str, type_: SizedType) -> Value:
        """Reads a constant of a known type."""
        if text in ("poison", "undef"):
            return type_.filled(POISON if text == "poison" else UNDEF)
        if text == "zeroinitializer":
            return _zero(type_)
        if text in _WORDS:
            return _WORDS[text]
        if text[0] == "@":
            return self.symbol(text)
        if text[0] in "+-0123456789" or text[1:3] == "0x":
            return _number(text, type_)
        if text.startswith('c"'):
            return tuple(_string(text))
        if text[0] in "[<{":
            inner = text[1:-1].strip()
            inner = inner[1:-1] if text[0] == "<" and type_.kind == "struct" else inner
            return tuple(self.typed(member)[1] for member in split(inner))
        return self._expression(text, type_)

    def constructors(self) -> list[Value]:
        """Returns the functions that run before any entry, which a compiler may run for us."""
        code = self.code_of("@llvm.global_ctors").partition("global ")[2]
        entries = self.typed(split(code)[0])[1] if code else ()
        return [entry[1] for entry in sorted(entries, key=lambda entry: entry[0])]

    def _parted(self, code: str) -> tuple[SizedType, str]:
        """Splits code into its first type and the text after that."""
        span = type_span(code)
        return self.types.first(code), code[span[1] if span else 0 :].strip()

    def _expression(self, text: str, type_: SizedType) -> Value:
        """Computes a constant expression, as the instruction of the same name would."""
        text = re.sub(r"\binrange\s*\([^)]*\)|\binrange\b", "", text)
        head, _, inner = text[:-1].partition("(")
        if text.startswith("asm"):
            raise Unsupported("inline assembly")
        if head.strip() == "splat":
            return type_.filled(self.typed(inner)[1])
        if head.split()[0] not in instructions.PURE:
            raise Unsupported(f"the constant `{unmask(head.strip())}`")
        code = f"{head} {inner}"
        if head.split()[0] in (*instructions.BINARY, "icmp", "fcmp"):  # as an instruction has it
            first, second = split(inner)
            code = f"{head} {first}, {self._parted(second)[1]}"
        read = instructions.read(code)
        types = [self.types[each] for each in read.form.types]
        texts = [code[start:end] for start, end in read.spans]
        return operation(read.form.text, types, self.types)(*map(self.constant, texts, types))

    def _symbol(self, name: str) -> Value:
        """Returns the address of a function or a variable, and makes its object."""
        shown = unmask(name)
        if self.is_function(name):
            return Pointer(Region(name, 0, 1, is_constant=True, may_merge=True), 0)
        code = f"={self.code_of(name)}"
        match = _VARIABLE.match(code)
        if not match or match["kind"] == "ifunc" or "extern_weak" in match["before"]:
            raise Unsupported(f"the symbol {shown}")
        body, *rest = split(code[match.end() :])
        if match["kind"] == "alias":
            return self.typed(rest[0])[1]
        type_, text = self._parted(body)
        before, is_constant = match["before"], match["kind"] == "constant"
        space = int((re.findall(r"addrspace\((\d+)", before) or [0])[0])
        is_constant |= self.types[f"ptr addrspace({space})"].is_read_only
        text = re.sub(r"\s+#\d+$", "", text)
        if is_unnamed(name) and not text:
            raise Unsupported(f"the external variable {shown}, which has no name")
        stated = re.search(r"\balign (\d+)", " ".join(rest))
        align = int(stated[1]) if stated else self._implicit_alignment(type_, bool(text))
        size = type_.stride
        if not size and not text:  # an external array whose length is not given
            size = BUFFER_BYTES
        region = Region(shown, size, align, space)
        region.is_constant, region.is_input = is_constant, not text
        region.may_merge = is_constant or "unnamed_addr" in before
        # Workgroup memory is gone when the kernel ends.
        is_local = LOCAL_LINKAGE.search(before) or is_unnamed(name) or space == WORKGROUP_SPACE
        region.is_visible = not (is_constant or is_local)
        if text == "poison":
            region.blank = POISON
        elif text not in ("", "undef"):
            region.initial = cache(partial(self._initial, text, type_))
        return Pointer(region, 0)

    def _implicit_alignment(self, type_: SizedType, is_defined: bool) -> int:
        """Follows LLVM, which gives a variable of more than 16 bytes an alignment of 16."""
        if not is_defined:
            return type_.align
        return max(self.types.preferred_alignment(type_), 16 if type_.size > 16 else 1)

    def _initial(self, text: str, type_: SizedType) -> dict[int, Value]:
        if text == "zeroinitializer":
            return {}
        cells = encode(self.constant(text, type_), type_)
        return {at: PADDING if cell is UNDEF else cell for at, cell in enumerate(cells)}


def is_intrinsic(name: str | None) -> bool:
    return (name or "").startswith("@llvm.") and name not in _SPECIAL_VARIABLES


def is_unnamed(name: str) -> bool:
    """Whether a global has only a number, which a compiler may give to another."""
    return name[1:].isdecimal()


def signature_of(code: str, name: str) -> FunctionHead:
    """Splits a declaration or a call at `name`."""
    before, _, rest = code.partition(name)
    token = TOKEN.match(rest)
    start, end = (token.start(1), closing(rest, token.start(1))) if token else (0, 0)
    return FunctionHead(before, split(rest[start + 1 : end - 1]), rest[end:])


def _zero(type_: SizedType) -> Value:
    if type_.kind in _ZEROS:
        return _ZEROS[type_.kind]
    return tuple(_zero(member) for _, member in type_.fields())


def _number(text: str, type_: SizedType) -> Value:
    if type_.kind == "int":
        return int(text.lstrip("us"), 16 if "x" in text else 10) % (1 << type_.bits)
    if text[:3] in ("0xH", "0xR"):
        return floats.from_bits(int(text[3:], 16), type_)
    if text.startswith("0x"):
        return struct.unpack(">d", int(text, 16).to_bytes(8))[0]
    nearest = float(text)  # an exponent of millions would take Fraction for ever
    return floats.rounded(Fraction(text), type_) if 0 < abs(nearest) < math.inf else nearest


def _string(text: str) -> bytes:
    def unescaped(match: re.Match[bytes]) -> bytes:
        return bytes.fromhex(match[1].decode()) if match[1] else b"\\"

    data = unmask(text[2:-1]).encode(errors="surrogateescape")
    return re.sub(rb"\\(?:([0-9a-fA-F]{2})|\\)", unescaped, data)

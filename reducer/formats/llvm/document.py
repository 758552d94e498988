"""An LLVM module under the `Document` protocol."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self
from weakref import WeakKeyDictionary

from ...document import Size, remembered, size_of
from ...edits import Abstract, Aspect, Edit, Join, Part, Reshape, Simplify, Unwrap
from ...outline import Function as FunctionOutline
from ...outline import Outline
from . import annotations, control, library, references, statements, symbols
from .abstraction import abstract
from .model import Function, Kind, Module
from .reader import read_module
from .repair import repair
from .syntax import mask
from .writer import write_entity, write_module

_List = Callable[[Module], Sequence[Part]]
_Drop = Callable[[Module, Sequence[Part]], Module | None]
_ASPECTS: dict[Aspect, tuple[_List, _Drop]] = {
    Aspect.FUNCTIONS: (symbols.functions, symbols.drop_functions),
    Aspect.GLOBALS: (symbols.globals_, symbols.drop_globals),
    Aspect.METADATA: (annotations.metadata, annotations.drop_metadata),
    Aspect.ATTRIBUTES: (annotations.attributes, annotations.drop_attributes),
    Aspect.EFFECTS: (statements.effects, statements.simplify),
    Aspect.STATEMENTS: (statements.statements, partial(statements.simplify, sweep=False)),
    Aspect.OPERANDS: (statements.rewrites, statements.simplify),
    Aspect.ARGUMENTS: (statements.unused_arguments, statements.drop_arguments),
    Aspect.NAMES: (symbols.names, symbols.shorten),
}
# Constructs with rules beyond SSA form, on which LLVM's own verifier has the last word.
_DELICATE = (
    *("(token ", " token ", "token @"),
    *("catchswitch", "cleanuppad", "callbr", "musttail", "swifterror"),
    *("inalloca", "preallocated", "x86_amx", "target(", "@llvm.coro.", "@llvm.localescape"),
    *("@llvm.experimental.convergence", "@llvm.experimental.gc", "@llvm.experimental.deopt"),
    *("jumptable ", mask('"sign-return-address-key"')),
    *("amdgpu_cs_chain", "amdgpu_gfx_whole_wave", "x86_intrcc", "@llvm.amdgcn.cs.chain"),
)
# What a terminator adds to `Size.detail`, so that a plainer one counts as smaller.
_PLAIN_TERMINATORS, _ELABORATE_TERMINATOR = ("br", "ret"), 1000

_outlines: WeakKeyDictionary[Function, FunctionOutline] = WeakKeyDictionary()


class _Verifier:
    """LLVM's verifier, whose word counts for nothing if it also refuses the input."""

    def __init__(self, original: bytes) -> None:
        self._original = original
        self._is_fit: bool | None = None

    def refuses(self, text: bytes) -> bool:
        if self._is_fit is False or library.objection(text) is None:
            return False
        if self._is_fit is None:
            self._is_fit = library.objection(self._original) is None
        return self._is_fit


@dataclass(frozen=True, eq=False)
class LlvmDocument:
    module: Module
    verifier: _Verifier | None = None  # shared by all that descend from one input

    format = "ll"

    @remembered
    def render(self) -> bytes:
        return write_module(self.module).encode(errors="surrogateescape")

    @remembered
    def outline(self) -> Outline:
        for function in self.module.functions.values():
            if function not in _outlines:
                _outlines[function] = control.outline_function(function)
        return tuple(_outlines[function] for function in self.module.functions.values())

    @remembered
    def size(self) -> Size:
        detail = len(self.render())
        for function in self.module.functions.values():
            if not function.short_names:  # short names may take more letters than numbers do
                detail += len(function.source or write_entity(function))
            opcodes = [block.terminator.opcode for block in function.blocks]
            detail += _ELABORATE_TERMINATOR * sum(op not in _PLAIN_TERMINATORS for op in opcodes)
        return size_of(self.outline(), detail)

    @remembered
    def parts(self, aspect: Aspect) -> Sequence[Part]:
        return _ASPECTS[aspect][0](self.module) if aspect in _ASPECTS else ()

    def apply(self, edit: Edit) -> Self | None:
        module = _edited(self.module, edit)
        if module is None or references.recovers_a_lost_slot(module):
            return None
        module = references.without_stale_summary(module)
        verifier = self.verifier or _Verifier(self.render())
        candidate = type(self)(module, verifier)
        return None if _is_delicate(module) and verifier.refuses(candidate.render()) else candidate


def _is_delicate(module: Module) -> bool:
    users = (e for e in module.entities if e.kind in (Kind.DEFINITION, Kind.ATTRIBUTES))
    return any(word in user.code for user in users for word in _DELICATE)


def _edited(module: Module, edit: Edit) -> Module | None:
    if isinstance(edit, Simplify):
        return _ASPECTS[edit.aspect][1](module, edit.parts) if edit.aspect in _ASPECTS else None
    functions = []
    for old in module.functions.values():
        if not isinstance(edit, Abstract) and control.title(old.name) != edit.function:
            continue
        new: Function | None
        match edit:
            case Abstract():
                new, sweep = abstract(old, edit.strength, module.dialect), False
            case Reshape():
                new, sweep = control.reshape(old, edit), not edit.keep_payload
            case Join():
                new, sweep = control.join(old, edit.labels), False
            case Unwrap():
                new, sweep = control.unwrap(old, edit.labels), True
        repaired = new and repair(new, old, module.dialect, sweep)
        if repaired is None:
            return None
        functions.append(repaired)
    return symbols.without_orphans(module.with_functions(functions), module)


def read(text: str, path: str) -> LlvmDocument:
    return LlvmDocument(read_module(text, path))

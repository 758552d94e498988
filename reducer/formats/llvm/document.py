"""An LLVM module under the `Document` protocol."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

from ...document import Size, size_of
from ...edits import Abstract, Aspect, Edit, Join, Part, Reshape, Simplify, Unwrap
from ...outline import Function as FunctionOutline
from ...outline import Outline
from . import annotations, control, library, statements, symbols
from .abstraction import abstract
from .model import Function, Module
from .reader import read_module
from .repair import repair
from .writer import write_entity, write_module

_PARTS: dict[Aspect, Callable[[Module], Sequence[Part]]] = {
    Aspect.FUNCTIONS: symbols.functions,
    Aspect.GLOBALS: symbols.globals_,
    Aspect.METADATA: annotations.metadata,
    Aspect.ATTRIBUTES: annotations.attributes,
    Aspect.EFFECTS: statements.effects,
    Aspect.STATEMENTS: statements.statements,
    Aspect.OPERANDS: statements.rewrites,
    Aspect.ARGUMENTS: statements.unused_arguments,
    Aspect.NAMES: symbols.names,
}
# Constructs with rules beyond SSA form, on which LLVM's own verifier has the last word.
_DELICATE = (
    *(
        "(token ",
        " token ",
        "token @",
        "catchswitch",
        "cleanuppad",
        "callbr",
        "musttail",
        "swifterror",
    ),
    *("inalloca", "preallocated", "x86_amx", "target(", "@llvm.coro.", "@llvm.localescape"),
    *("@llvm.experimental.convergence", "@llvm.experimental.gc", "@llvm.experimental.deopt"),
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
        if self._is_fit is False or isinstance(library.ask("verify", text), bytes):
            return False
        if self._is_fit is None:
            self._is_fit = isinstance(library.ask("verify", self._original), bytes)
        return self._is_fit


@dataclass(frozen=True, eq=False)
class LlvmDocument:
    module: Module
    verifier: _Verifier | None = None  # shared by all that descend from one input
    _parts: dict[Aspect, Sequence[Part]] = field(default_factory=dict, repr=False)

    format = "ll"

    def render(self) -> bytes:
        return self._rendered

    def size(self) -> Size:
        return self._size

    def outline(self) -> Outline:
        return self._outline

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        if aspect not in self._parts:
            self._parts[aspect] = _PARTS[aspect](self.module) if aspect in _PARTS else ()
        return self._parts[aspect]

    def apply(self, edit: Edit) -> Self | None:
        module = _edited(self.module, edit)
        if module is None:
            return None
        verifier = self.verifier or _Verifier(self.render())
        candidate = type(self)(module, verifier)
        return None if _is_delicate(module) and verifier.refuses(candidate.render()) else candidate

    @cached_property
    def _rendered(self) -> bytes:
        return write_module(self.module).encode(errors="surrogateescape")

    @cached_property
    def _outline(self) -> Outline:
        for function in self.module.functions.values():
            if function not in _outlines:
                _outlines[function] = control.outline_function(function)
        return tuple(_outlines[function] for function in self.module.functions.values())

    @cached_property
    def _size(self) -> Size:
        detail = len(self.render())
        for function in self.module.functions.values():
            if not function.short_names:  # short names may take more letters than numbers do
                detail += len(function.source or write_entity(function))
            opcodes = [block.terminator.opcode for block in function.blocks]
            detail += _ELABORATE_TERMINATOR * sum(op not in _PLAIN_TERMINATORS for op in opcodes)
        return size_of(self._outline, detail)


def _is_delicate(module: Module) -> bool:
    return any(word in f.code for f in module.functions.values() for word in _DELICATE)


def _edited(module: Module, edit: Edit) -> Module | None:
    if isinstance(edit, Simplify):
        return _simplified(module, edit.aspect, edit.parts)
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


def _simplified(module: Module, aspect: Aspect, parts: Sequence[Part]) -> Module | None:
    match aspect:
        case Aspect.FUNCTIONS:
            return symbols.drop_functions(module, parts)
        case Aspect.GLOBALS:
            return symbols.drop_globals(module, parts)
        case Aspect.METADATA:
            return annotations.drop_metadata(module, parts)
        case Aspect.ATTRIBUTES:
            return annotations.drop_attributes(module, parts)
        case Aspect.EFFECTS | Aspect.STATEMENTS | Aspect.OPERANDS:
            new = statements.simplify(module, parts, sweep=aspect is not Aspect.STATEMENTS)
            return new and symbols.without_orphans(new, module)
        case Aspect.ARGUMENTS:
            return statements.drop_arguments(module, parts)
        case Aspect.NAMES:
            return symbols.shorten(module, parts)
        case _:
            return None


def read(text: str, path: str) -> LlvmDocument:
    return LlvmDocument(read_module(text, path))

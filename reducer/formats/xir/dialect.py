"""XIR's constants, scopes and coroutine tokens, as far as edits must know them."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property

from ...edits import Aspect, Part
from ...graph import Dominators
from ...outline import Ending
from ..ssa.dialect import Dialect
from ..ssa.model import Exit, Function, Literal, Operand, Program, Statement
from . import suspend
from .reader import NULL, essential_metadata, resume_token

_SCALAR_BYTES = {
    **dict.fromkeys(("bool", "byte", "ubyte"), 1),
    **dict.fromkeys(("short", "ushort", "half"), 2),
    **dict.fromkeys(("int", "uint", "float"), 4),
    **dict.fromkeys(("long", "ulong", "double"), 8),
}
_DATA = re.compile('"(?:' + "|".join(_SCALAR_BYTES) + '|(?:vector|matrix|array|struct)<.*)"')
_VECTOR = re.compile(r'"vector<(\w+),([234])>"')
_UINT = '"uint"'


class Xir(Dialect):
    phi = "phi"
    local = "alloca"
    markers = frozenset({"coro_resume"})

    def constant(self, value: str) -> int | None:
        match self.definitions.get(value):
            case Statement(op="constant", operands=(Literal(str() as digits),)):
                if re.fullmatch(r'"(?:[0-9a-fA-F]{2}){1,8}"', digits):
                    return int.from_bytes(bytes.fromhex(digits[1:-1]), "little")
        return None

    def is_plain(self, definition: Statement) -> bool:
        """A pointer has the type of what it points to, so only the opcode tells it apart."""
        if definition.op == "argument" and definition.operands != (Literal("value"),):
            return False
        is_data = _DATA.fullmatch(definition.type or "")
        return bool(is_data) and definition.op not in ("alloca", "gep", "function")

    def is_void(self, type_: str | None) -> bool:
        return type_ == '"void"'

    def boolean(self) -> str:
        return '"bool"'

    @cached_property
    def _stand_ins(self) -> dict[str | None, str | None]:
        by_preference = sorted(self.program.globals, key=lambda s: s.op != "constant")
        return {s.type: s.result for s in reversed(by_preference)}

    def stand_in(self, type_: str) -> str | None:
        if type_ not in self._stand_ins and _DATA.fullmatch(type_):
            vector = _VECTOR.fullmatch(type_)
            scalar, count = (vector[1], int(vector[2])) if vector else (type_[1:-1], 1)
            result = self._stand_ins[type_] = self.fresh()
            if scalar in _SCALAR_BYTES:
                zero = Literal('"' + "00" * count * _SCALAR_BYTES[scalar] + '"')
                self.added.append(Statement("constant", result, type_, (zero,), result))
            else:
                self.added.append(Statement("undefined", result, type_, (), result))
        return self._stand_ins.get(type_)

    @cached_property
    def _new_arguments(self) -> dict[str, list[Statement]]:
        return {function.title: [] for function in self.program.functions}

    @cached_property
    def _used(self) -> set[Operand | None]:
        used: set[Operand | None] = {o for s in self.program.statements() for o in s.operands}
        for _, block in self.program.blocks():
            used.update((block.exit.value, *block.exit.rest))
        return used

    def _has_free_signature(self, function: Function) -> bool:
        head = function.definition
        return head.result not in self._used and head.operands[0] in _FREE_KINDS

    def unknown(self, type_: str, function: Function) -> str | None:
        added = self._new_arguments[function.title]
        for argument in (*function.parameters, *added):
            if argument.type == type_ and self.is_plain(argument):
                return argument.result
        if not self._has_free_signature(function):
            return self.stand_in(type_)
        result = self.fresh()
        added.append(Statement("argument", result, type_, (Literal("value"),), result))
        return result

    def scratch(self) -> Statement:
        result = self.fresh()
        return Statement("alloca", result, _UINT, (Literal("local"), Literal("0")), result)

    def store(self, scratch: Statement) -> Statement:
        operands = (Literal(NULL), scratch.result or "", self.stand_in(_UINT) or "", Literal("0"))
        result = self.fresh()
        return Statement("store", result, '"void"', operands, result)

    def mend(self, old: Function, function: Function) -> Function | None:
        had_entry_edge = any(old.entry in block.exit.targets for block in old.blocks.values())
        exits = function.exits()
        if not had_entry_edge and any(function.entry in e.targets for e in exits.values()):
            return None
        strays = set(_stray_jumps(function)) - set(_stray_jumps(old))
        plain = {label: exits[label]._replace(op="") for label in strays}
        return _with_paired_resumes(old, self._without_lost_pointers(function.with_exits(plain)))

    def _without_lost_pointers(self, function: Function) -> Function:
        """Nothing can stand in for a pointer, so its binding goes and the suspend stays."""
        if not any(_carrying_suspends(function)):
            return function
        present = {s.result for s in (*self.program.globals, *function.statements())}

        def is_lost(value: str) -> bool:
            seen = set()
            while value in present and value not in seen:
                seen.add(value)
                match self.definitions.get(value):
                    case Statement(op="gep", operands=(_, str() as base, *_)):
                        value = base  # an element's address goes with its variable
            definition = self.definitions.get(value)
            return value not in present and not (definition and self.is_plain(definition))

        return _with_suspends(function, lambda _, old: suspend.without(old, is_lost=is_lost))

    def well_formed(self, function: Function) -> bool:
        """Each role has one owner, which dominates it, and a loop's prepare leads to its body."""
        exits = function.exits()
        if any(n > 1 for n in Counter(e.merge for e in exits.values() if e.merge).values()):
            return False
        dominators = Dominators(function.structural_graph())
        for label in dominators.preorder:
            exit_ = exits[label]
            if any(role == label or not dominators.dominates(label, role) for role in exit_.roles):
                return False
            if exit_.body and exit_.body not in exits[exit_.targets[0]].targets:
                return False
        return True

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        if aspect is Aspect.ARGUMENTS:
            free = filter(self._has_free_signature, self.program.functions)
            return [s.result for f in free for s in f.parameters if s.result not in self._used]
        if aspect is Aspect.ATTRIBUTES:
            exits = (e for f in self.program.functions for _, e in _carrying_suspends(f))
            return [
                (e.result, part) for e in exits for part in suspend.parts(suspend.unpack(e.rest))
            ]
        if aspect is not Aspect.METADATA:
            return ()
        noted = (s for s in self.program.statements() if s.note)
        owners: list[Part] = [s.key for s in noted if s.note != essential_metadata(s.note)]
        for function in self.program.functions:
            owners += (label for label, block in function.blocks.items() if block.note)
            owners += (block.exit.result for block in function.blocks.values() if block.exit.note)
        return owners

    def simplify(self, aspect: Aspect, parts: Container[Part]) -> Program:
        def bare(statements: Sequence[Statement]) -> tuple[Statement, ...]:
            return tuple(
                s._replace(note=essential_metadata(s.note)) if s.key in parts else s
                for s in statements
            )

        def thinned(exit_: Exit, old: suspend.Suspend) -> suspend.Suspend:
            return suspend.without(old, lambda part: (exit_.result, part) in parts)

        def simplified(f: Function) -> Function:
            if aspect is Aspect.ARGUMENTS:
                kept = (s for s in f.parameters if s.result not in parts or s.result in self._used)
                return f._replace(parameters=tuple(kept))
            if aspect is Aspect.ATTRIBUTES:
                return _with_suspends(f, thinned)
            blocks = {
                label: b._replace(
                    statements=bare(b.statements),
                    exit=b.exit._replace(note="") if b.exit.result in parts else b.exit,
                    note="" if label in parts else b.note,
                )
                for label, b in f.blocks.items()
            }
            (definition,) = bare([f.definition])
            return f._replace(definition=definition, parameters=bare(f.parameters), blocks=blocks)

        functions = tuple(map(simplified, self.program.functions))
        return self.program._replace(globals=bare(self.program.globals), functions=functions)

    def finish(self, program: Program) -> Program | None:
        was_paired = all(map(_ray_queries_pair, self.program.functions))
        if was_paired and not all(map(_ray_queries_pair, program.functions)):
            return None
        old = {f.title: f for f in self.program.functions}
        functions = []
        for f in program.functions:
            paired: Function | None = f
            if f is not old[f.title] and any(_suspends(old[f.title])) and not _is_paired(f):
                # Repair has taken a suspend or a resume, for an operand that it could not replace.
                paired = _with_paired_resumes(old[f.title], f, keep_frames=False)
            if paired is None:
                return None
            arguments = (*f.parameters, *self._new_arguments[f.title])
            functions.append(paired._replace(parameters=arguments))
        return program._replace(globals=(*program.globals, *self.added), functions=tuple(functions))


_FREE_KINDS = (Literal("kernel"), Literal("callable"))


def _stray_jumps(function: Function) -> Iterator[str]:
    """The blocks whose `break` or `continue` does not name the nearest scope's target."""
    exits = function.exits()
    if not any(exit_.op in ("break", "continue") for exit_ in exits.values()):
        return
    dominators = Dominators(function.structural_graph())
    scope: dict[str, dict[str, str | None]] = {function.entry: {}}
    for label in dominators.preorder:
        exit_ = exits[label]
        if exit_.op in ("break", "continue") and scope[label].get(exit_.op) != exit_.targets[0]:
            yield label
        inner = scope[label] | _scope_of(exit_)
        for child in dominators.children[label]:
            scope[child] = scope[label] if child == exit_.merge else inner


def _scope_of(exit_: Exit) -> dict[str, str | None]:
    if exit_.op in ("loop", "simple_loop"):
        return {"break": exit_.merge, "continue": exit_.continue_target or exit_.targets[0]}
    return {"break": exit_.merge} if exit_.ending is Ending.SWITCH and exit_.merge else {}


def _suspends(function: Function) -> Iterator[Exit]:
    return (b.exit for b in function.blocks.values() if b.exit.ending is Ending.SUSPEND)


def _carrying_suspends(function: Function) -> Iterator[tuple[str, Exit]]:
    """The suspends that have exports or extensions, with their blocks."""
    exits = ((label, block.exit) for label, block in function.blocks.items())
    return ((label, e) for label, e in exits if e.op == "coro_suspend" and len(e.rest) > 2)


def _with_suspends(
    function: Function, change: Callable[[Exit, suspend.Suspend], suspend.Suspend]
) -> Function:
    exits = {
        label: exit_._replace(rest=suspend.pack(change(exit_, suspend.unpack(exit_.rest))))
        for label, exit_ in _carrying_suspends(function)
    }
    return function.with_exits(exits)


def _is_paired(function: Function) -> bool:
    resumed = set(filter(None, map(resume_token, function.statements())))
    return resumed == {exit_.rest[0] for exit_ in _suspends(function)}


def _with_paired_resumes(
    old: Function, new: Function, *, keep_frames: bool = True
) -> Function | None:
    """A resume follows its suspend's edge, and goes when the suspend goes."""
    paired = {exit_.rest[0] for exit_ in _suspends(old)}
    if not paired:
        return new
    resumes = {resume_token(s): s for s in old.statements()}
    token_at = {exit_.targets[0]: exit_.rest[0] for exit_ in _suspends(new)}
    if len(token_at) != sum(1 for _ in _suspends(new)):
        return None
    blocks = {}
    for label, block in new.blocks.items():
        token = token_at.get(label)
        kept = [s for s in block.statements if (t := resume_token(s)) == token or t not in paired]
        if token and token not in map(resume_token, kept):
            word, frame, _ = resumes[token].operands
            operands = (word, frame if keep_frames else Literal(NULL), token)
            kept.insert(0, resumes[token]._replace(operands=operands))
        if token and any(statement.op == "phi" for statement in kept):
            return None
        blocks[label] = block._replace(statements=tuple(kept))
    return new._replace(blocks=blocks)


def _ray_queries_pair(function: Function) -> bool:
    exits = function.exits()
    entered = {exit_.targets[0] for exit_ in exits.values() if exit_.op == "ray_query_loop"}
    return entered == {label for label, e in exits.items() if e.op == "ray_query_dispatch"}

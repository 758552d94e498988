"""LLVM's instructions and rules, as far as edits must know them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from ..ssa.model import Block, Exit, Function, Program, Statement, cached
from . import calls, pads, references, symbols
from .annotations import METADATA
from .attributes import ATTRIBUTES
from .combining import COMBINATIONS
from .constants import LlvmConstants
from .instructions import BINARY, CASTS, PADS, PURE
from .layout import length_at
from .model import UNKNOWN, Form, Kind, callee, of_kind, source, symbols_in
from .names import NAMES
from .retyping import TYPES
from .syntax import mask
from .writer import code_of, write_function, write_module

# Constructs with rules beyond SSA form, on which LLVM's own verifier has the last word.
_NEEDS_VERIFIER = (
    *("(token ", " token ", "token @"),
    *("catchswitch", "cleanuppad", "callbr", "musttail", "swifterror"),
    *("inalloca", "preallocated", "x86_amx", "target(", "@llvm.coro.", "@llvm.localescape"),
    *("@llvm.experimental.convergence", "@llvm.experimental.gc", "@llvm.experimental.deopt"),
    *("jumptable ", mask('"sign-return-address-key"')),
    *("amdgpu_cs_chain", "amdgpu_gfx_whole_wave", "x86_intrcc", "@llvm.amdgcn.cs.chain"),
)
_IMPURE_INTRINSICS = ("@llvm.coro.", "@llvm.experimental.convergence.")
# Intrinsics whose operand must be a particular alloca, so that no other value will do.
_TIED_TO_OPERAND = ("@llvm.stackprotector", "@llvm.localescape", "@llvm.gcroot")
_LOOP_TOKEN = "@llvm.experimental.convergence.loop"
_FOLDABLE = {"getelementptr": "offset", "bitcast": "copy", "select": "select"}
_FOLDABLE |= {op: op for op in BINARY | CASTS if op not in _FOLDABLE}
_PREDICATE = re.compile(r"\b(?:eq|ne|[us][lg][te])\b")
# Which operand of an instruction is followed as a pointer, and so may not be null.
_ADDRESS = {"load": 0, "store": 1, "getelementptr": 0, "atomicrmw": 0, "cmpxchg": 0, "call": 0}
_WEIGHTS = re.compile(r",\s*!prof\s*!\d+")
_ESSENTIAL = (Kind.NAMED_METADATA, Kind.DIRECTIVE)


class Llvm(LlvmConstants):
    """LLVM's dialect of the SSA model."""

    local = "alloca"
    argument = "argument"
    markers = PADS
    notes = frozenset({"record", "debug", "lifetime"})
    uncounted = frozenset({"record"})
    phi_per_edge = True
    simplifiers = (symbols.INITIALISERS, METADATA, ATTRIBUTES, TYPES, COMBINATIONS, NAMES)

    def type_at(self, user: Statement, value: str) -> str | None:
        if user.sources is not None:
            return user.type
        return user.form.types[user.operands.index(value)] if value in user.operands else None

    def is_replaceable(self, definition: Statement) -> bool:
        return definition.type not in ("token", "void", "label", "metadata")

    def is_pure(self, statement: Statement) -> bool:
        if statement.op in PURE:
            return True
        name = callee(statement) if statement.result else ""
        return name.startswith("@llvm.") and not name.startswith(_IMPURE_INTRINSICS)

    def is_control_intrinsic(self, statement: Statement) -> bool:
        return statement.op == "call" and callee(statement).startswith("@llvm.coro.")

    def reads_thread_id(self, statement: Statement) -> bool:
        """Goes by the callee's name, as in `llvm.amdgcn.workitem.id.x`."""
        named = any(word in callee(statement) for word in (".id", ".tid", "_id"))
        return named and statement.type == "i32" and all(v[0] != "%" for v in statement.ids())

    def operation(self, statement: Statement) -> tuple[str, Sequence[str]] | None:
        if statement.op == "icmp":
            name = "".join(_PREDICATE.findall(statement.form.text)[:1])
        else:
            name = _FOLDABLE.get(statement.op, "")
        return (name, statement.ids()) if name and statement.operands else None

    def access(self, statement: Statement) -> tuple[str, str | None] | None:
        match statement.op, statement.operands:
            case "load", (str() as address,):
                return address, None
            case "store", (str() as value, str() as address):
                return address, value
        return None

    def call(self, statement: Statement) -> Sequence[str] | None:
        return statement.ids()[: 1 + statement.form.arguments] if statement.op == "call" else None

    def select(self, type_: str, condition: str, if_true: str, if_false: str) -> Statement | None:
        operands = ("i1", condition), (type_, if_true), (type_, if_false)
        return self.instruction(f"select i1 %s, {type_} %s, {type_} %s", type_, *operands)

    def phi(self, result: str, type_: str | None) -> Statement:
        return Statement("phi", result, type_, (), result, "", (), Form(f"phi {type_}"))

    def parameter(self, function: Function, result: str, type_: str) -> Statement | None:
        on_stack = self.program.form.stack and self.program.form.stack in type_
        if self.zero(type_) is None or (on_stack and self.is_entry_point(function)):
            return None
        return Statement("argument", result, type_, (), result, form=Form(type_))

    def with_signature(self, function: Function) -> Function:
        return calls.with_signature(function)

    def with_arguments(self, call: Statement, kept: Sequence[bool], void: bool) -> Statement:
        return calls.with_arguments(call, kept, void)

    def prepare_to_inline(
        self, caller: Function, callee: Function, call: Statement
    ) -> Function | None:
        return calls.prepare_to_inline(caller, callee, call)

    @cached_property
    def _locations(self) -> calls.Locations:
        return calls.Locations(self.program, self.added)

    def relocator(self, call: Statement) -> Callable[[Statement], Statement | None]:
        return self._locations.relocator(call)

    def accepts(self, user: Statement, index: int, value: str) -> bool:
        op, name, number = user.op, callee(user), self.constant(value)
        if op == "lifetime" or name.startswith(_TIED_TO_OPERAND) or value in ("undef", "poison"):
            return False
        if user.sources is not None:
            return True
        if user.form.types[index] == "token":
            return op in ("cleanuppad", "catchswitch") or (
                op == "call" and not _is_funclet(user, index)
            )
        if name.startswith("@llvm.") and str(user.operands[index])[0] == "@":
            return name.startswith("@llvm.mem")  # others may need that very global
        if value == "null":
            return _ADDRESS.get(op) != index and not name.startswith("@llvm.mem")
        if op in ("udiv", "sdiv", "urem", "srem") and index == 1:
            return number != 0 and value != "zeroinitializer"
        if op in ("shl", "lshr", "ashr") and index == 1 and number is not None:
            return 0 <= number < (self.width(user.type) or 0)
        if number and (length := length_at(self.program, user, index)):
            return 0 <= number < length
        return not (op == "call" and index == 0 and value.startswith(UNKNOWN))

    def alternatives(self, definition: Statement) -> Iterable[str]:
        """Offers the token from which a convergence loop's or a pad's own token was made."""
        if callee(definition) == _LOOP_TOKEN:
            return definition.ids()[-1:]
        if callee(definition) == "@llvm.coro.save":
            return ["none"]
        return definition.ids()[:1] if definition.op in PADS else ()

    def without_operand(self, user: Statement, index: int) -> Statement | None:
        return calls.without_bundle(user, index) if _is_funclet(user, index) else None

    def is_pinned(self, block: Block) -> bool:
        return pads.is_pad(block)

    def resume_slot(self, block: Block) -> int | None:
        """Finds case 0 of a switch on `llvm.coro.suspend`, or else its default."""
        exit_ = block.exit
        if all(
            s.result != exit_.value or callee(s) != "@llvm.coro.suspend" for s in block.statements
        ):
            return None
        numbers = [case.number() for case in exit_.cases]
        return numbers.index(0) + 1 if 0 in numbers else 0

    def without_slots(self, exit_: Exit, slots: Sequence[str | None]) -> Exit | None:
        return pads.without_slots(exit_, slots)

    def statements_of_action(self, exit_: Exit) -> tuple[Statement, ...]:
        call = exit_.action if exit_.op == "invoke" else None
        return (call._replace(note=_WEIGHTS.sub("", call.note)),) if call else ()

    def is_entry_point(self, function: Function) -> bool:
        return calls.is_kernel(self.program, function) or calls.is_shader(self.program, function)

    def has_fixed_parameters(self, function: Function) -> bool:
        return (
            function.definition.form.variadic
            or function.name == "@main"
            or "musttail" in code_of(function)
            or "alloc" in calls.attribute_text(self.program, function)
            or calls.is_shader(self.program, function)
        )

    def restore_rules(self, old: Function, function: Function) -> Function | None:
        if function.sources()[function.entry]:
            return None
        if "personality" in function.definition.form.after:
            function = pads.with_matching_pads(self, function)
        # Branch weights must have one entry for each successor.
        old_graph, exits = old.graph(), {}
        for label, block in function.blocks.items():
            exit_ = block.exit
            if "!prof" in exit_.note and len(exit_.targets) != len(old_graph.get(label, ())):
                exits[label] = exit_._replace(note=_WEIGHTS.sub("", exit_.note))
        return function.with_exits(exits)

    def symbols(self, function: Function) -> Counter[str]:
        return _symbols(function)

    def needs(self, statement: Statement) -> Iterable[str]:
        return symbols_in(statement.form, statement.result)

    def named_by_globals(self) -> set[str]:
        users = (s for s in self.program.globals if "@" in s.form and s.op is not Kind.DECLARATION)
        return {name for user in users for name in self.needs(user)}

    def is_essential(self, statement: Statement) -> bool:
        return statement.op in _ESSENTIAL

    def is_incidental(self, statement: Statement) -> bool:
        """Keeps a function's declaration, since a test may well supply its body."""
        return statement.op is not Kind.DECLARATION or (statement.result or "").startswith("@llvm.")

    def is_global(self, value: str) -> bool:
        definition = self.program.definitions().get(value)
        return definition.op is Kind.VARIABLE if definition else "@" in value

    def without_functions(self, program: Program, gone: Sequence[Function]) -> Program | None:
        return symbols.without_functions(self, program, gone)

    def detail(self) -> int:
        """Returns the length of the text.

        Functions whose names are not yet shortened count twice, so that shortening is a gain even
        where `%v0` replaces `%0`.
        """
        long = (f for f in self.program.functions if not f.definition.form.short_names)
        return len(write_module(self.program)) + sum(
            len(source(f) or write_function(f)) for f in long
        )

    def finish(self, program: Program) -> Program | None:
        functions = tuple(map(_with_checked_tail_calls, program.functions))
        program = program._replace(globals=(*program.globals, *self.added), functions=functions)
        if references.recovers_a_lost_slot(program):
            return None
        program = references.without_stale_summary(program)
        groups = "".join(group.form for group in of_kind(program, Kind.ATTRIBUTES))
        if any(map(_needs_verifier, functions)) or any(word in groups for word in _NEEDS_VERIFIER):
            return None if program.form.verifier.refuses(write_module(program)) else program
        return program


def _is_funclet(user: Statement, index: int) -> bool:
    """Whether an operand of a call is the token of its `funclet` bundle."""
    is_bundled = user.op == "call" and index > user.form.arguments
    return is_bundled and mask('"funclet"') in user.form.text.split("%s")[index]


@cached
def _symbols(function: Function) -> Counter[str]:
    return Counter(symbols_in(code_of(function), function.name))


@cached
def _needs_verifier(function: Function) -> bool:
    code = code_of(function)
    return any(word in code for word in _NEEDS_VERIFIER)


def _with_checked_tail_calls(function: Function) -> Function:
    """Turns each `musttail` call that does not feed a return into a plain call."""

    def checked(block: Block) -> Block:
        exit_, last = block.exit, block.statements[-1] if block.statements else None
        return block.with_statements(
            s._replace(form=s.form._replace(text=s.form.text.removeprefix("musttail ")))
            if s.form.text.startswith("musttail")
            and not (s is last and exit_.returns and exit_.value == s.result)
            else s
            for s in block.statements
        )

    if source(function) or "musttail" not in code_of(function):
        return function
    return function.with_blocks({label: checked(block) for label, block in function.blocks.items()})

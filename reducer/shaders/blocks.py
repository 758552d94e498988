"""Turns a shader's code into steps, a piece at a time, when a run first gets there."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from ..formats.spirv.grammar import grammar
from ..formats.spirv.words import Instruction
from . import accesses, integers
from .arithmetic import function_of, split_operands
from .declarations import Declarations, Variable, undefined
from .invocation import DISCARDED, SELF, Invocation
from .maths import GLSL
from .relaxed import narrowed, narrowings
from .types import Type
from .values import Uninitialised, Unsupported

Step: TypeAlias = tuple[Callable[[Any, Any], Any] | None, int, int, int]
"""`values[result] = function(values[left], values[right])`. With no function, a copy of `left`."""

BUFFER_MEMORY, SHARED_MEMORY = 0x40, 0x100
"""Bits of a barrier's memory semantics."""
_WORKGROUP_SCOPE = 2
_ENDS = {"Branch", "BranchConditional", "Switch", "Return", "ReturnValue", "Unreachable"}
_ENDS |= {"FunctionCall", "ControlBarrier"}
_MOST_JOINED = 8
"""Longer chains of plain branches are rare, and one may be a cycle."""
_SKIPPED = {"Line", "NoLine", "Nop", "SelectionMerge"}
_SIMPLE = {
    op
    for op in integers.MEANINGS
    if (entry := grammar().by_name.get(f"Op{op}")) and entry.kinds == ("type", "result", "id", "id")
}
"""The integer instructions of two operands."""


class Piece(NamedTuple):
    """Code that runs straight on, up to a choice, a call, a barrier or a subgroup operation."""

    phis: dict[int, list[Step]]
    """The copies that its phis make, by the block that it is entered from."""
    steps: list[Step]
    end: str
    """The opcode of its last instruction, which is not among the steps."""
    words: tuple[int, ...]
    at: int
    """The place of that instruction."""
    targets: dict[int, int]
    """A branch's labels, by the value that it tests."""
    default: int
    merge: int
    """The merge block of the loop that it heads, or 0."""
    instructions: int
    labels: tuple[int, ...] = ()
    """The blocks that it goes on into by plain branches, in order."""


class Shader(Declarations):
    """A module and its entry point, ready to be dispatched any number of times.

    With `finds_reads`, an undefined value names the load that gave it, which makes loads slower.
    """

    def __init__(
        self,
        code: Sequence[Instruction],
        entry: str | None = None,
        spellings: Mapping[int, str] | None = None,
        finds_reads: bool = True,
    ) -> None:
        super().__init__(code, entry, spellings or {})
        self._finds_reads = finds_reads
        self._pieces: dict[int, Piece] = {}
        """By the place at which each starts."""
        self._parts: dict[int, Piece] = {}
        self._relaxed = narrowings(self) if self.has_relaxed_precision else {}
        self.make_globals = self._maker_of(self.private) if self.private else None
        """Sets up an invocation's own global variables."""

    @cached_property
    def uses_subgroups(self) -> bool:
        names = (*self.opcodes, *self.built_ins.values())
        return any("Subgroup" in name or name.startswith("GroupNonUniform") for name in names)

    @cached_property
    def is_cooperative(self) -> bool:
        return self.uses_subgroups or "ControlBarrier" in self.opcodes

    @cached_property
    def reads_atomics(self) -> bool:
        """Whether the result of some atomic operation may be used."""
        if not any(op.startswith("Atomic") for op in self.opcodes):
            return False
        code = [self.code[at] for at in self.reachable]
        results = {w[1] for op, w in code if op.startswith("Atomic") and op != "AtomicStore"}
        return sum(word in results for _, words in code for word in words) > len(results)

    def is_workgroup_barrier(self, words: Sequence[int]) -> bool:
        return bool(self.constants[words[0]] <= _WORKGROUP_SCOPE)

    def enter(self, function: int) -> tuple[list[int], int]:
        """Returns a function's parameters and its first label."""
        parameters, at = [], self.functions[function] + 1
        while (op := self.code[at][0]) != "Label":
            if op == "FunctionEnd":
                raise Unsupported(
                    f"{self.name(function)}, which has no body", self.functions[function]
                )
            if op == "FunctionParameter":
                type_, result = self.code[at][1]
                self.type_of[result] = self.types[type_]
                parameters.append(result)
            at += 1
        return parameters, self.code[at][1][0]

    def piece(self, start: int, label: int) -> Piece:
        """Returns the piece that starts at a place in a block. What dominates it must have run.

        It takes in the blocks that it branches to, unless the way of each invocation is followed.
        """
        if start in self._pieces:
            return self._pieces[start]
        piece = self._part(start)
        while (
            piece.end == "Branch" and not self.is_cooperative and len(piece.labels) < _MOST_JOINED
        ):
            following = self._part(self.labels[piece.default] + 1)
            copies = following.phis[(label, *piece.labels)[-1]] if following.phis else []
            steps, labels = piece.steps + copies + following.steps, (*piece.labels, piece.default)
            instructions = piece.instructions + following.instructions
            piece = Piece(piece.phis, steps, *following[2:-2], instructions, labels)
        self._pieces[start] = piece
        return piece

    def _part(self, start: int) -> Piece:
        """Returns a piece that ends with its block, if not before."""
        if start in self._parts:
            return self._parts[start]
        phis, steps, merge, at = list[tuple[int, ...]](), list[Step](), 0, start
        code, types, type_of, scalars = self.code, self.types, self.type_of, self.scalar_variables
        variables, relaxed = [], self._relaxed
        while True:
            op, words = code[at]
            if at in relaxed:
                steps += [(narrowed, id_, id_, SELF) for id_ in relaxed[at]]
            # Most instructions of unoptimised code are of the first three kinds.
            if op == "Load" and words[2] in scalars and not self._finds_reads:
                type_of[words[1]] = types[words[0]]
                steps.append((None, words[1], -words[2], SELF))
            elif op == "Store" and words[0] in scalars:
                steps.append((None, -words[0], words[1], SELF))
            elif op in _SIMPLE and (type_ := types[words[0]]).width:
                type_of[words[1]] = type_
                bits, result_bits = type_of[words[2]].width, type_.integer_width
                function = integers.operation(op, 2, bits, result_bits, at)
                steps.append((function, words[1], words[2], words[3]))
            elif op in _ENDS or op.startswith("GroupNonUniform"):
                break
            elif op == "Phi":
                type_of[words[1]] = types[words[0]]
                phis.append(words[1:])
            elif op == "LoopMerge":
                merge = words[0]
            elif op == "Variable":
                variables.append(self.variable(words, at))
            elif op not in _SKIPPED:
                try:
                    self._add_steps(steps, op, words, at)
                except Unsupported as error:
                    raise Unsupported(error.reason, at) from None
            at += 1
        if variables:
            steps.insert(0, (self._maker_of(variables), DISCARDED, SELF, SELF))
        if op == "FunctionCall" or op.startswith("GroupNonUniform"):
            self.type_of[words[1]] = self.types[words[0]]
        ending = (op, words, at, *self._targets(op, words))
        piece = Piece(_copies(phis), steps, *ending, merge, at + 1 - start)
        self._parts[start] = piece
        return piece

    def _targets(self, op: str, words: tuple[int, ...]) -> tuple[dict[int, int], int]:
        if op == "Branch":
            return {}, words[0]
        if op == "BranchConditional":
            return {True: words[1]}, words[2]
        if op != "Switch":
            return {}, 0
        width, cases = self.type_of[words[0]].width, words[2:]
        if width == 64:
            values = [low | high << 32 for low, high in zip(cases[::3], cases[1::3], strict=True)]
            return dict(zip(values, cases[2::3], strict=True)), words[1]
        values = [value % (1 << width) for value in cases[::2]]
        return dict(zip(values, cases[1::2], strict=True)), words[1]

    def _add_steps(self, steps: list[Step], op: str, words: tuple[int, ...], at: int) -> None:
        if op == "Store":
            steps.append(self._store(words[0], words[1], at))
        elif op == "Load":
            self.type_of[words[1]] = self.types[words[0]]
            steps.append(self._load(words[1], words[2], at))
        elif op == "CopyMemory":
            steps += self._load(DISCARDED, words[1], at), self._store(words[0], DISCARDED, at)
        elif op == "MemoryBarrier":
            steps.append(self._memory_barrier(words))
        elif op == "AtomicStore":
            type_ = self.type_of[words[3]]
            store = accesses.atomic(op, type_, words[0], words[3:], at)
            steps.append((store, DISCARDED, SELF, SELF))
        elif op.startswith("ExtInst"):
            if not self.is_debug_info(op, words):
                steps += self._extended(words, at)
        elif len(words) < 2 or words[0] not in self.types:
            raise Unsupported(f"Op{op}")
        else:
            steps.append(self._step(op, words[1], self.types[words[0]], words[2:], at))

    def _load(self, result: int, pointer: int, at: int) -> Step:
        if pointer not in self.scalar_variables:
            return accesses.load(self.type_of[pointer], pointer, at), result, SELF, SELF

        def checked(value: Any, _: Any) -> Any:
            return value.read(at) if type(value) is Uninitialised else value

        return checked, result, -pointer, SELF

    def _store(self, pointer: int, value: int, at: int) -> Step:
        if pointer in self.scalar_variables:
            return None, -pointer, value, SELF
        return accesses.store(self.type_of[pointer], pointer, at), DISCARDED, SELF, value

    def _memory_barrier(self, words: Sequence[int]) -> Step:
        scope, semantics = (self.constants[each] for each in words)
        fences_buffers = scope <= _WORKGROUP_SCOPE and semantics & BUFFER_MEMORY

        def fence(invocation: Invocation, _: Any) -> None:
            if fences_buffers:
                invocation.has_unfenced_writes = False

        return fence, DISCARDED, SELF, SELF

    def _maker_of(self, variables: Sequence[Variable]) -> Callable[[Invocation, Any], None]:
        """Returns a function that makes the variables anew for an invocation."""
        scalars, composites = dict[int, Any](), {}
        for id_, type_, initialiser, _ in variables:
            if initialiser in self.constants:
                value = self.constants[initialiser]
            else:
                value = type_.filled(Uninitialised(f"an uninitialised read of {self.name(id_)}"))
            if type_.width:
                scalars[id_], scalars[-id_] = (None, -id_), value
            else:
                composites[id_] = value

        def make(invocation: Invocation, _: Any) -> None:
            invocation.values.update(scalars)
            for id_, value in composites.items():
                invocation.values[id_] = ([value], 0)

        return make

    def _extended(self, words: tuple[int, ...], at: int) -> list[Step]:
        type_, result, operands = self.types[words[0]], words[1], words[4:]
        if (set_ := self.imports[words[2]]) != "GLSL.std.450" or words[3] not in GLSL:
            raise Unsupported(f"instruction {words[3]} of {set_}")
        if (op := GLSL[words[3]]) not in ("Modf", "Frexp"):
            return [self._step(op, result, type_, operands, at)]
        both = self._step(f"{op}Struct", result, type_, operands[:1], at)
        second: Step = (lambda pair, _: pair[1], DISCARDED, result, SELF)
        first: Step = (lambda pair, _: pair[0], result, result, SELF)
        return [both, second, self._store(operands[1], DISCARDED, at), first]

    def _step(self, op: str, result: int, type_: Type, operands: Sequence[int], at: int) -> Step:
        self.type_of[result] = type_
        if op == "AccessChain" or op == "InBoundsAccessChain":
            return accesses.access_chain(type_, operands[1:], at), result, SELF, operands[0]
        if op == "Undef":
            value = undefined(type_, at)
            return lambda *_: value, result, SELF, SELF
        if op == "ArrayLength":
            return accesses.array_length, result, operands[0], SELF
        if op.startswith("Atomic"):
            values = operands[4:] if op == "AtomicCompareExchange" else operands[3:]
            return accesses.atomic(op, type_, operands[0], values, at), result, SELF, SELF
        ids, literals = split_operands(op, operands)
        try:
            types = [self.type_of[each] for each in ids]
        except KeyError:  # an instruction that is not known may have literals anywhere
            raise Unsupported(f"Op{op}") from None
        is_precise = (result, "NoContraction") in self.decorations
        function = function_of(op, type_, types, literals, at, is_precise)
        if function is None:
            raise Unsupported(f"Op{op}")
        if len(ids) == 2:
            return function, result, ids[0], ids[1]
        if len(ids) == 1:
            return lambda value, _: function(value), result, ids[0], SELF
        if op == "Select" and types[0].width:
            return _selection(function, ids[1], ids[2]), result, SELF, ids[0]
        return lambda me, _: function(*[me.values[each] for each in ids]), result, SELF, SELF


def _copies(phis: Sequence[tuple[int, ...]]) -> dict[int, list[Step]]:
    """Each phi is its result, and then pairs of a value and a block.

    Phis take their values at once, so the old value of one that another reads is first put aside.
    """
    copies: dict[int, list[Step]] = {}
    results = {phi[0] for phi in phis}
    for result, *pairs in phis:
        for value, label in zip(pairs[::2], pairs[1::2], strict=True):
            own = copies.setdefault(label, [])
            if value in results:
                own.insert(0, (None, -value, value, SELF))
                value = -value
            own.append((None, result, value, SELF))
    return copies


def _selection(general: Callable[..., Any], then: int, otherwise: int) -> accesses.Function:
    def select(invocation: Invocation, test: Any) -> Any:
        values = invocation.values
        if type(test) is bool:
            return values[then if test else otherwise]
        return general(test, values[then], values[otherwise])

    return select

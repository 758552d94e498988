"""SPIR-V's instructions, decorations and entry points, as far as edits must know them."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress

from ...outline import Ending
from ..ssa.model import Function, Literal, Operand, Program, Statement
from ..ssa.repair import without_cut_off_blocks
from ..ssa.reshaping import jump_within
from .adoption import ADOPTIONS
from .annotations import METADATA
from .constants import SpirvConstants
from .dissolve import CONSTRUCTS, LONE_ARMS, dissolve
from .layout import EXTENDED, LINES, enumerant
from .loose import with_preambles_of, without_users
from .members import MEMBERS, Members
from .structure import is_structured

_DESCRIBING = (
    "OpName",
    "OpMemberName",
    "OpDecorate",
    "OpMemberDecorate",
    "OpExecutionMode",
    "OpTypeForwardPointer",
)
"""Prefixes of the opcodes that describe their first operand, and go when it goes."""
_EFFECTS = ("OpFunctionCall", "OpAtomic", "OpReportIntersection", "OpRayQueryProceed", "!")
"""Prefixes of the opcodes that do more than give a result."""
_OPERATIONS = {
    "OpIAdd": "add",
    "OpISub": "sub",
    "OpIMul": "mul",
    "OpUDiv": "udiv",
    "OpUMod": "urem",
    "OpBitwiseAnd": "and",
    "OpBitwiseOr": "or",
    "OpBitwiseXor": "xor",
    "OpLogicalAnd": "and",
    "OpLogicalOr": "or",
    "OpShiftLeftLogical": "shl",
    "OpShiftRightLogical": "lshr",
    "OpIEqual": "eq",
    "OpINotEqual": "ne",
    "OpSelect": "select",
    "OpCopyObject": "copy",
    **{
        f"Op{sign.upper()}{order}Than{equal}": f"{sign}{order[0].lower()}{'e' if equal else 't'}"
        for sign in "us"
        for order in ("Less", "Greater")
        for equal in ("", "Equal")
    },
}
_OPCODES = {"add": "OpIAdd", "xor": "OpBitwiseXor", "ult": "OpULessThan"}
_DIVISIONS = frozenset({"OpUDiv", "OpSDiv", "OpUMod", "OpSMod", "OpSRem"})
_FUNCTION = Literal("Function", "StorageClass")


class Spirv(SpirvConstants):
    """SPIR-V's dialect of the SSA model."""

    local = "OpVariable"
    argument = "OpFunctionParameter"
    markers = LINES
    simplifiers = (ADOPTIONS, CONSTRUCTS, LONE_ARMS, MEMBERS, METADATA)

    def is_replaceable(self, definition: Statement) -> bool:
        return definition.op != "OpFunction" and definition.type in self.plain_types

    def is_pure(self, statement: Statement) -> bool:
        has_value = statement.result is not None and not self.is_void(statement.type)
        return has_value and not statement.op.startswith(_EFFECTS)

    def operation(self, statement: Statement) -> tuple[str, Sequence[str]] | None:
        name = _OPERATIONS.get(statement.op)
        return (name, statement.ids()) if name else None

    def access(self, statement: Statement) -> tuple[str, str | None] | None:
        match statement.op, statement.operands:
            case "OpLoad", (str() as address, *_):
                return address, None
            case "OpStore", (str() as address, str() as value, *_):
                return address, value
        return None

    def initial(self, local: Statement) -> str | None:
        return next(iter(local.ids()), None)

    def call(self, statement: Statement) -> Sequence[str] | None:
        return statement.ids() if statement.op == "OpFunctionCall" else None

    def _statement(self, op: str, type_: str | None, *operands: Operand) -> Statement:
        key = self.fresh()
        return Statement(op, key if type_ else None, type_, operands, key)

    def compute(self, operation: str, left: str, right: str) -> Statement:
        type_ = self.boolean() if operation == "ult" else self.word()
        return self._statement(_OPCODES[operation], type_, left, right)

    def select(self, type_: str, condition: str, if_true: str, if_false: str) -> Statement | None:
        """Selects only between scalars, as one condition must before version 1.4."""
        is_scalar = self.definition(type_).op in ("OpTypeBool", "OpTypeInt", "OpTypeFloat")
        return (
            self._statement("OpSelect", type_, condition, if_true, if_false) if is_scalar else None
        )

    def phi(self, result: str, type_: str | None) -> Statement:
        return Statement("OpPhi", result, type_, (), result, sources=())

    def parameter(self, function: Function, result: str, type_: str) -> Statement | None:
        return Statement(self.argument, result, type_, (), result)

    def scratch(self) -> Sequence[Statement]:
        pointer = self.declare("OpTypePointer", None, _FUNCTION, self.word())
        return [self._statement("OpVariable", pointer, _FUNCTION)]

    def store(self, scratch: Sequence[Statement], word: str) -> Statement:
        return self._statement("OpStore", None, scratch[0].result or "", word)

    def with_signature(self, function: Function) -> Function:
        head = function.definition
        types = [s.type for s in (head, *function.parameters) if s is head or s.op == self.argument]
        signature = self.declare("OpTypeFunction", None, *filter(None, types))
        return function._replace(definition=head._replace(operands=(*head.operands[:1], signature)))

    def with_arguments(self, call: Statement, kept: Sequence[bool], void: bool) -> Statement:
        operands = tuple(compress(call.operands, (True, *kept)))
        return call._replace(operands=operands, type=self.void() if void else call.type)

    def relocator(self, call: Statement) -> Callable[[Statement], Statement | None]:
        """Leaves out the debug information that is about the callee as a function."""
        return lambda s: None if s.op in EXTENDED and call.operands[0] in s.operands else s

    def accepts(self, user: Statement, index: int, value: str) -> bool:
        if (number := self.constant(value)) is None:
            return self.definition(value).op != "OpUndef"
        if user.op in _DIVISIONS and index == 1:
            return number != 0
        length = Members(self).length_at(user, index) if number else None
        return length is None or 0 <= number < length

    def is_entry_point(self, function: Function) -> bool:
        return function.name in self._entry_points

    @cached_property
    def _entry_points(self) -> set[str]:
        return {
            name for s in self.program.globals if s.op == "OpEntryPoint" for name in s.ids()[:1]
        }

    def restore_rules(self, old: Function, function: Function) -> Function | None:
        exits = {}
        for label, exit_ in function.exits().items():
            if function.entry in exit_.targets:
                return None
            # From version 1.6 on, a branch may not name one block twice.
            is_doubled = exit_.ending is Ending.BRANCH and exit_.targets[0] == exit_.targets[1]
            if is_doubled and exit_.targets != old.graph().get(label):
                exits[label] = jump_within(exit_, exit_.targets[0])
        return _in_dominator_order(without_cut_off_blocks(function, function.with_exits(exits)))

    def well_formed(self, function: Function) -> bool:
        return "Kernel" in self.capabilities or is_structured(function)

    def unwrappings(self, function: Function, labels: Container[str]) -> Iterator[Function]:
        yield dissolve(function, labels, keep_body=True)

    def needs(self, statement: Statement) -> Iterable[str]:
        if statement.op == "OpEntryPoint" or statement.op.startswith("OpGroup"):
            return statement.ids()[:1]
        return (
            statement.ids()[1:]
            if statement.op.startswith(_DESCRIBING)
            else super().needs(statement)
        )

    def named_by_globals(self) -> set[str]:
        """Ignores debug information, which names a function whatever its signature is."""
        return {
            name for s in self.program.globals if s.op not in EXTENDED for name in self.needs(s)
        }

    @cached_property
    def _sole_workgroup_size(self) -> set[Operand]:
        """The `WorkgroupSize` constants, if no execution mode gives the size as well."""
        words = [(s, set(map(enumerant, s.operands))) for s in self.program.globals if not s.result]
        if any(names & {"LocalSize", "LocalSizeId"} for _, names in words):
            return set()
        return {s.operands[0] for s, names in words if "WorkgroupSize" in names}

    def is_essential(self, statement: Statement) -> bool:
        return statement.result in self._sole_workgroup_size

    def finish(self, program: Program) -> Program | None:
        if self.program.functions and not program.functions:
            return None
        program = with_preambles_of(self.program, program)
        program, gone = without_users(
            program, _unshared_ids(self.program, program) - _unshared_ids(program, self.program)
        )
        globals_ = []
        for statement in program.globals:
            if not gone.isdisjoint(statement.operands):
                is_list = statement.op in ("OpEntryPoint", "OpGroupDecorate")
                if not is_list or statement.ids()[0] in gone:
                    if statement.result:
                        return None
                    continue
                operands = tuple(o for o in statement.operands if o not in gone)
                statement = statement._replace(operands=operands)
            globals_.append(statement)
        if _has_entry_point(program.globals) and not _has_entry_point(globals_):
            return None
        functions = tuple(map(_with_variables_first, program.functions))
        return program._replace(globals=(*globals_, *self.added), functions=functions)


def _unshared_ids(program: Program, other: Program) -> set[str]:
    """Returns the ids that `program` defines outside the functions that it shares with `other`."""
    shared = set(map(id, other.functions))
    unshared = [function for function in program.functions if id(function) not in shared]
    statements = (
        *program.globals,
        *program.trailer,
        *(s for f in unshared for s in f.statements()),
    )
    return {s.result for s in statements if s.result}.union(*(f.blocks for f in unshared))


def _has_entry_point(statements: Sequence[Statement]) -> bool:
    return any(statement.op == "OpEntryPoint" for statement in statements)


def _in_dominator_order(function: Function) -> Function:
    """Reorders the blocks if one comes before its dominator, which SPIR-V forbids."""
    place = {label: index for index, label in enumerate(function.blocks)}
    parent = function.dominators().parent
    if place[function.entry] == 0 and all(place[a] < place[b] for b, a in parent.items()):
        return function
    order = function.structural_dominators().reverse_postorder
    return function._replace(blocks={b: function.blocks[b] for b in (*order, *function.blocks)})


def _with_variables_first(function: Function) -> Function:
    """Moves the entry's variables to its start, where SPIR-V requires them."""
    if not function.blocks:
        return function
    entry = function.blocks[function.entry]
    ops = [s.op == "OpVariable" for s in entry.statements if s.op not in (*LINES, "OpExtInst")]
    if ops == sorted(ops, reverse=True):
        return function
    statements = tuple(sorted(entry.statements, key=lambda s: s.op != "OpVariable"))
    blocks = {**function.blocks, function.entry: entry._replace(statements=statements)}
    return function._replace(blocks=blocks)

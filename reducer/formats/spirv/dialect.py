"""SPIR-V's types, constants, decorations and entry points, as far as edits must know them."""

from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from itertools import product

from ...edits import Aspect, Part
from ...graph import Dominators
from ...outline import Ending
from ..ssa.dialect import Dialect
from ..ssa.model import Exit, Function, Literal, Operand, Program, Statement
from ..ssa.shape import jump_within, without_orphans
from .dissolve import dissolve
from .layout import LINES, enumerant
from .loose import loose_statements, with_preambles_of, without_users
from .members import Members
from .parameters import parameter_rewriter, unused_parameters
from .structure import Nesting, is_structured

_SCALARS = frozenset({"OpTypeBool", "OpTypeInt", "OpTypeFloat"})
_COMPOSITES = frozenset({"OpTypeVector", "OpTypeMatrix", "OpTypeArray", "OpTypeStruct"})
_CONSTANTS = frozenset(
    {"OpConstant", "OpConstantTrue", "OpConstantFalse", "OpConstantComposite", "OpConstantNull"}
)
_UNKNOWNS = frozenset({"OpSpecConstant", "OpSpecConstantTrue", "OpSpecConstantFalse"})
_DESCRIBING = (
    "OpName",
    "OpMemberName",
    "OpDecorate",
    "OpMemberDecorate",
    "OpExecutionMode",
    "OpTypeForwardPointer",
)
"""Prefixes of the opcodes that describe their first operand, and go when it goes."""
_DEBUG_KINDS = {
    **dict.fromkeys(("OpName", "OpMemberName"), "names"),
    **dict.fromkeys(("OpSource", "OpSourceContinued", "OpSourceExtension"), "source"),
    "OpModuleProcessed": "source",
    **dict.fromkeys(LINES, "lines"),
}
_HINTS = frozenset({"RelaxedPrecision", "NoContraction", "NoSignedWrap", "NoUnsignedWrap"})
_REPLACED = frozenset({"OpConstant", "OpTypeFunction"})
_FUNCTION = Literal("Function", "StorageClass")


class Spirv(Dialect):
    phi = "OpPhi"
    local = "OpVariable"
    markers = LINES

    def constant(self, value: str) -> int | None:
        definition = self.definitions.get(value)
        match definition and (definition.op, *definition.operands):
            case ("OpConstantTrue",):
                return 1
            case ("OpConstantFalse" | "OpConstantNull",):
                return 0
            case ("OpConstant", Literal() as literal):
                return literal.number()
            case _:
                return None

    @cached_property
    def _plain_types(self) -> set[str | None]:
        plain: set[str | None] = set()
        for statement in self.program.globals:
            members = statement.ids() if statement.op == "OpTypeStruct" else statement.ids()[:1]
            if self._is_computable(statement) or (
                statement.op in _COMPOSITES and plain.issuperset(members)
            ):
                plain.add(statement.result)
        return plain

    @cached_property
    def _capabilities(self) -> set[str]:
        declared = (s.operands for s in self.program.globals if s.op == "OpCapability")
        return {enumerant(operand) for operands in declared for operand in operands}

    def _is_computable(self, type_: Statement) -> bool:
        """A narrow scalar that a module may only load and store has no constants."""
        match type_.op, type_.operands:
            case "OpTypeInt" | "OpTypeFloat", (Literal() as width, *_) if width.number() in (8, 16):
                return f"{type_.op.removeprefix('OpType')}{width.number()}" in self._capabilities
            case op, _:
                return op in _SCALARS

    def is_plain(self, definition: Statement) -> bool:
        return definition.op != "OpFunction" and definition.type in self._plain_types

    def is_void(self, type_: str | None) -> bool:
        definition = self.definitions.get(type_ or "")
        return definition is not None and definition.op == "OpTypeVoid"

    @cached_property
    def _by_content(self) -> dict[tuple[object, ...], str]:
        return {_content(s): s.result for s in reversed(self.program.globals) if s.result}

    def _global(self, op: str, type_: str | None, *operands: Operand) -> str:
        statement = Statement(op, None, type_, operands, 0)
        content = _content(statement)
        if content not in self._by_content:
            result = self._by_content[content] = self.fresh()
            self.added.append(statement._replace(result=result, key=result))
            self._plain_types.update([result] if op in _SCALARS else [])
        return self._by_content[content]

    def boolean(self) -> str:
        return self._global("OpTypeBool", None)

    @cached_property
    def _first_of_type(self) -> dict[tuple[str | None, bool], str | None]:
        """By type, and by whether a compiler can fold it."""
        return {
            (s.type, s.op in _CONSTANTS): s.result
            for s in reversed(self.program.globals)
            if s.op in _CONSTANTS or s.op in _UNKNOWNS
        }

    def stand_in(self, type_: str) -> str | None:
        if type_ not in self._plain_types:
            return None
        return self._first_of_type.get((type_, True)) or self._global("OpConstantNull", type_)

    def unknown(self, type_: str, function: Function) -> str | None:
        if found := self._first_of_type.get((type_, False)):
            return found
        match self.definitions.get(type_):
            case Statement(op="OpTypeInt", operands=(Literal() as width, _)) if (
                width.number() == 32
            ):
                return self._global("OpSpecConstant", type_, Literal("0"))
            case None | Statement(op="OpTypeBool"):  # a type that this edit added is Boolean
                return self._global("OpSpecConstantTrue", type_)
            case _:
                return self.stand_in(type_)

    def _word(self) -> str:
        return self._global("OpTypeInt", None, Literal("32"), Literal("0"))

    def scratch(self) -> Statement:
        pointer = self._global("OpTypePointer", None, _FUNCTION, self._word())
        result = self.fresh()
        return Statement("OpVariable", result, pointer, (_FUNCTION,), result)

    def store(self, scratch: Statement) -> Statement:
        one = self._global("OpConstant", self._word(), Literal("1"))
        return Statement("OpStore", None, None, (scratch.result or "", one), self.fresh())

    def mend(self, old: Function, function: Function) -> Function | None:
        exits = {}
        for label, exit_ in function.exits().items():
            if function.entry in exit_.targets:
                return None
            # From version 1.6 on, a branch may not name one block twice.
            is_doubled = exit_.ending is Ending.BRANCH and exit_.targets[0] == exit_.targets[1]
            if is_doubled and exit_.targets != old.blocks[label].exit.targets:
                exits[label] = jump_within(exit_, exit_.targets[0])
        return _in_dominator_order(without_orphans(function, function.with_exits(exits)))

    def well_formed(self, function: Function) -> bool:
        return "Kernel" in self._capabilities or is_structured(function)

    def unwrappings(self, function: Function, labels: Container[Part]) -> Iterator[Function]:
        yield dissolve(function, labels, keep_body=True)

    def parts(self, aspect: Aspect) -> Sequence[Part]:
        if aspect is Aspect.CONSTRUCTS:
            return [
                header for f in self.program.functions if f.blocks for header in Nesting(f).headed
            ]
        if aspect is Aspect.OPERANDS:
            selections = (label for label, b in self.program.blocks() if _is_selection(b.exit))
            return list(product(selections, (0, 1)))
        if aspect is Aspect.ARGUMENTS:
            return [*unused_parameters(self.program), *Members(self).unused()]
        if aspect is Aspect.METADATA:
            kinds = dict.fromkeys(filter(None, map(_debug_kind, self.program.statements())))
            loose = (s for s in loose_statements(self.program) if not _debug_kind(s))
            return [*kinds, *(("loose", s.key) for s in loose)]
        return ()

    def simplify(self, aspect: Aspect, parts: Container[Part]) -> Program:
        def is_kept(statement: Statement) -> bool:
            return _debug_kind(statement) not in parts and ("loose", statement.key) not in parts

        def simplified(f: Function) -> Function:
            if aspect is Aspect.CONSTRUCTS:
                return dissolve(f, parts) if any(label in parts for label in f.blocks) else f
            return self._with_lone_arms(f, parts)

        if aspect in (Aspect.CONSTRUCTS, Aspect.OPERANDS):
            return self.program._replace(functions=tuple(map(simplified, self.program.functions)))
        if aspect is Aspect.ARGUMENTS:
            return self._narrowed(parts)
        return self.program.filtered(is_kept)

    def _narrowed(self, parts: Container[Part]) -> Program:
        """Without these parameters and members, and the types and indices that were replaced."""

        def index(type_: str | None, number: int) -> str:
            return self._global("OpConstant", type_, Literal(str(number), "number"))

        def signature(types: list[str]) -> str:
            return self._global("OpTypeFunction", None, *types)

        def uses(program: Program) -> set[Operand | None]:
            exits = (block.exit for _, block in program.blocks())
            found: set[Operand | None] = {o for e in exits for o in (e.value, *e.rest)}
            return found.union(*map(self.needs, program.statements()))

        program = self.program.rewritten(Members(self).rewriter(parts, index))
        program = program.rewritten(parameter_rewriter(program, parts, signature))
        lapsed = uses(self.program) - uses(program)
        return program.filtered(lambda s: s.result not in lapsed or s.op not in _REPLACED)

    def _with_lone_arms(self, function: Function, arms: Container[Part]) -> Function:
        """A switch with only a default keeps a selection's merge, which a jump cannot."""
        shells = {}
        for label, exit_ in function.exits().items():
            slots = [slot for slot in (0, 1) if (label, slot) in arms]
            if slots and _is_selection(exit_):
                zero = self._global("OpConstant", self._word(), Literal("0"))
                arm = (exit_.targets[slots[0]],)
                shells[label] = exit_._replace(
                    ending=Ending.SWITCH, targets=arm, value=zero, rest=()
                )
        return without_orphans(function, function.with_exits(shells)) if shells else function

    def needs(self, statement: Statement) -> list[str]:
        if statement.op == "OpEntryPoint" or statement.op.startswith("OpGroup"):
            return statement.ids()[:1]
        return statement.ids()[statement.op.startswith(_DESCRIBING) :]

    @cached_property
    def _sole_workgroup_size(self) -> set[Operand]:
        words = [(s, set(map(enumerant, s.operands))) for s in self.program.globals if not s.result]
        if any(names & {"LocalSize", "LocalSizeId"} for _, names in words):
            return set()
        return {s.operands[0] for s, names in words if "WorkgroupSize" in names}

    def is_essential(self, statement: Statement) -> bool:
        return statement.result in self._sole_workgroup_size

    def finish(self, program: Program) -> Program | None:
        program = with_preambles_of(self.program, program)
        present = {s.result for s in program.statements() if s.result}
        present.update(label for label, _ in program.blocks())
        labels = (label for label, _ in self.program.blocks())
        program, gone = without_users(program, {*self.definitions, *labels} - present)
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


def _content(statement: Statement) -> tuple[object, ...]:
    """The same for a global that was read from a binary and one that an edit spelled."""

    def meaning(operand: Operand) -> object:
        if isinstance(operand, str):
            return operand
        is_named = operand.number() is None or operand.kind[:1].isupper()
        return enumerant(operand) if is_named else operand.number()

    return (statement.op, statement.type, *map(meaning, statement.operands))


def _is_selection(exit_: Exit) -> bool:
    return exit_.ending is Ending.BRANCH and len(exit_.roles) == 1


def _has_entry_point(statements: Sequence[Statement]) -> bool:
    return any(statement.op == "OpEntryPoint" for statement in statements)


def _debug_kind(statement: Statement) -> str | None:
    if statement.op == "OpDecorate" and _HINTS.intersection(map(enumerant, statement.operands)):
        return "hints"
    return _DEBUG_KINDS.get(statement.op)


def _in_dominator_order(function: Function) -> Function:
    """A block must come after its dominator. The order changes only if it has to."""
    place = {label: index for index, label in enumerate(function.blocks)}
    parent = Dominators(function.graph()).parent
    if place[function.entry] == 0 and all(place[a] < place[b] for b, a in parent.items()):
        return function
    order = Dominators(function.structural_graph()).reverse_postorder
    return function._replace(blocks={b: function.blocks[b] for b in (*order, *function.blocks)})


def _with_variables_first(function: Function) -> Function:
    if not function.blocks:
        return function
    entry = function.blocks[function.entry]
    ops = [s.op == "OpVariable" for s in entry.statements if s.op not in (*LINES, "OpExtInst")]
    if ops == sorted(ops, reverse=True):
        return function
    statements = tuple(sorted(entry.statements, key=lambda s: s.op != "OpVariable"))
    blocks = {**function.blocks, function.entry: entry._replace(statements=statements)}
    return function._replace(blocks=blocks)

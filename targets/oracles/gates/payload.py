"""The `payload` gate: a restructurer neither clones nor loses what a module computes.

Names say nothing here, since a restructurer may change them all. The *payload* is found by data
flow: it is the effects (stores to buffers, calls and the like), and the operations whose results
reach an effect or a return. What a restructurer adds either only steers, and so reaches neither, or
only *moves* a value: a copy, a spill, a phi or a select. The gate counts the rest, by operation.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ....base.graph import reachable
from ....compiler import ir
from ....compiler.unwinding.flatten import flattened
from ....reducer.document import Document
from ....reducer.formats.cfg import CfgDocument
from ....reducer.formats.spirv.layout import EXTENDED, enumerant
from ....reducer.formats.ssa.dialect import Dialect
from ....reducer.formats.ssa.document import SsaDocument
from ....reducer.formats.ssa.model import Function, Literal, Statement
from ....reducer.outline import Ending, Outline
from .promises import CLONED_PAYLOAD, LOST_PAYLOAD, Breach, Gate

_MOVE = ""
"""The operation of a step that only moves a value, and is not counted."""
_ADDRESSING = ("gep", "OpAccessChain", "OpInBoundsAccessChain")
"""A pointer cannot be spilled, so a restructurer may have to compute one again."""


class _Step(NamedTuple):
    """An instruction of any format, as far as data flow goes."""

    block: str
    operation: str
    writes: Sequence[str]
    reads: Sequence[str]
    is_effect: bool = False


def check_payload(before: Document, after: Document) -> Breach | None:
    """Compares two files of one format. Payload in a block that cannot run may be dropped."""
    before, after = without_events(before), without_events(after)
    old, new = list(_steps_by_function(before)), list(_steps_by_function(after))
    if cloned := _payload(new) - _payload(old):
        return Breach(Gate.PAYLOAD, CLONED_PAYLOAD, f"the output has {_listed(cloned, 'more')}")
    can_run = _only_feasible(old, before.outline())
    kept = Counter(step.operation for steps in new for step in steps)
    if lost := _payload(can_run) - kept:
        return Breach(Gate.PAYLOAD, LOST_PAYLOAD, f"the output has {_listed(lost, 'fewer')}")
    return None


def without_events(document: Document) -> Document:
    """Returns a `.cfg` with its events written as branches, which a restructurer is free to do."""
    if isinstance(document, CfgDocument):
        return CfgDocument(flattened(document.module))
    return document


def _listed(counts: Counter[str], word: str) -> str:
    return ", ".join(f"{count} {word} `{name}`" for name, count in sorted(counts.items()))


def _only_feasible(functions: Sequence[list[_Step]], outline: Outline) -> list[list[_Step]]:
    kept = []
    for steps, function in zip(functions, outline, strict=True):
        live = reachable({block.label: block.feasible for block in function.blocks})
        kept.append([step for step in steps if step.block in live])
    return kept


def _payload(functions: Iterable[list[_Step]]) -> Counter[str]:
    """Counts the effects, and the steps that they depend on, by operation."""
    counts: Counter[str] = Counter()
    for steps in functions:
        writers: defaultdict[str, list[_Step]] = defaultdict(list)
        for step in steps:
            for name in () if step.is_effect else step.writes:
                writers[name].append(step)
        work = [step for step in steps if step.is_effect]
        while work:
            step = work.pop()
            counts[step.operation] += 1
            for name in step.reads:
                work += writers.pop(name, ())
    del counts[_MOVE]
    return counts


def _steps_by_function(document: Document) -> Iterator[list[_Step]]:
    """Yields the steps of each function, in the order of the document's outline."""
    if isinstance(document, CfgDocument):
        for body in {"": document.module, **document.module.bodies()}.values():
            yield list(_cfg_steps(body))
        return
    assert isinstance(document, SsaDocument)
    dialect = document.dialect(document.program)
    for function in document.program.bodies().values():
        yield list(_SsaSteps(dialect, function))


def _cfg_steps(body: ir.Module) -> Iterator[_Step]:
    buffers = {buffer.name for buffer in body.buffers}
    for block in body.blocks:
        label = block.label
        for each in block.instructions:
            writes, reads = ir.results(each), _names(ir.operands(each))
            match each:
                case ir.Compute(op=ir.Op.COPY):
                    yield _Step(label, _MOVE, writes, reads)
                case ir.Compute(op=ir.Op.SELECT):
                    yield _Step(label, _MOVE, writes, _names(each.operands[1:]))
                case ir.Compute(op=op):
                    yield _Step(label, op, writes, reads, op.effect is not ir.Effect.PURE)
                case ir.Load(source=source):
                    operation = f"load from {source}" if source in buffers else _MOVE
                    yield _Step(label, operation, writes, [source, *reads])
                case ir.Store(target=target) if target in buffers:
                    yield _Step(label, f"store to {target}", (), reads, is_effect=True)
                case ir.Store(target=target):
                    yield _Step(label, _MOVE, [target], reads)
                case _:
                    yield _Step(label, "call", writes, reads, is_effect=True)
        if isinstance(block.terminator, ir.Return):
            yield _Step(label, _MOVE, (), _names(block.terminator.values), is_effect=True)


def _names(operands: Iterable[ir.Operand]) -> list[str]:
    return [each for each in operands if isinstance(each, str)]


class _SsaSteps:
    """The steps of a function of XIR or SPIR-V. A store to a local writes its whole variable."""

    def __init__(self, dialect: Dialect, function: Function) -> None:
        self._dialect, self._function = dialect, function
        self._definitions = dialect.program.definitions() | function.definitions()

    def __iter__(self) -> Iterator[_Step]:
        for label, block in self._function.blocks.items():
            for statement in block.statements:
                if not self._only_describes(statement):
                    yield self._step(label, statement)
            if block.exit.ending is Ending.RETURN:
                yield _Step(label, _MOVE, (), block.exit.ids(), is_effect=True)

    def _only_describes(self, statement: Statement) -> bool:
        """Whether it is a marker, or debug information."""
        if statement.op in EXTENDED:
            return self._dialect.is_void(statement.type)
        return statement.op in self._dialect.markers

    def _step(self, label: str, statement: Statement) -> _Step:
        dialect, reads = self._dialect, statement.ids()
        writes = [statement.result] if statement.result else []
        match dialect.access(statement), dialect.operation(statement):
            case (address, stored), _ if local := self._local_behind(address):
                return _Step(label, _MOVE, [local] if stored else writes, reads)
            case _, ("select", [_, *sides]):
                return _Step(label, _MOVE, writes, sides)
            case _, ("copy", _):
                return _Step(label, _MOVE, writes, reads)
        is_phi = statement.sources is not None
        if is_phi or statement.op in (dialect.local, "OpUndef", *_ADDRESSING):
            return _Step(label, _MOVE, writes, reads)
        return _Step(label, _operation(statement), writes, reads, not dialect.is_pure(statement))

    def _local_behind(self, address: str) -> str | None:
        """Returns the variable that an address is a part of, if it is private to an instance."""
        seen = set()
        definition = self._definitions.get(address)
        while definition and definition.op in _ADDRESSING and definition.result not in seen:
            seen.add(definition.result)
            definition = self._definitions.get(next(iter(definition.ids()), ""))
        if definition is None or definition.op != self._dialect.local:
            return None
        is_private = enumerant(definition.operands[0]) in ("local", "Function", "Private")
        return definition.result if is_private else None


def _operation(statement: Statement) -> str:
    """Returns the opcode, or in XIR the word that picks one of the opcode's operations."""
    match statement.op, statement.operands:
        case "arithmetic" | "cast" | "resource_read" | "resource_write", (Literal(word), *_):
            return str(word)
    return statement.op

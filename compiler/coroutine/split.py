"""Split: makes one continuation for each scope, which works on a local frame.

The local frame is one variable for each field, so like any variable it starts as poison. A
continuation unpacks what it loads and runs a copy of its scope. On each transition it packs what
that stores, sets the token and returns. The size is the sum of the scopes and of their transitions'
sets.
"""

from dataclasses import dataclass

from ..analysis.bits import members
from ..ir import (
    Block,
    Compute,
    Instruction,
    Jump,
    Load,
    Module,
    Names,
    Op,
    Operand,
    Return,
    Store,
    Suspend,
    Type,
    Variable,
    raw,
    successors,
    u32,
    with_successors,
)
from .certificate import BadCertificate, Scope, Transition
from .layout import FINISHED, HINT, RESERVED, TOKEN, held_as
from .projection import Projection, Write


@dataclass(frozen=True, slots=True)
class Continuation:
    scope: Scope
    blocks: tuple[Block, ...]
    """Its blocks. The first is the start, and has no predecessors."""
    outputs: dict[str, tuple[int, ...]]
    """The fields that are set by each block that ends the continuation."""


@dataclass(frozen=True, slots=True)
class Split:
    """A coroutine as continuations, which do not yet touch the frame buffer."""

    source: Module
    projection: Projection
    continuations: tuple[Continuation, ...]
    variables: tuple[Variable, ...]
    """The source's own, the local frame and the scratch variables."""
    fields: tuple[str, ...]
    """The variable that stands for each field."""
    scratch: dict[Type, str]
    buffer: str
    """A name that is free for the frame's buffer."""


class Splitter:
    """The pass that makes a `Split`."""

    def __init__(self, module: Module, projection: Projection) -> None:
        self.module, self.projection, self.layout = module, projection, projection.layout
        self.certificate = self.layout.certificate
        self._blocks = module.by_label()
        self._labels = Names(self._blocks)
        names = Names(module.storage())
        self._buffer = names.fresh("frame")
        stems = [*RESERVED, *range(len(RESERVED), len(self.layout.fields))]
        self._fields = tuple(names.fresh(f"field.{stem}") for stem in stems)
        self._scratch = {type_: names.fresh(f"scratch.{type_}") for type_ in Type}

    def run(self) -> Split:
        if not self.certificate.is_sealed_for(self.module):
            raise BadCertificate("the certificate is stale")
        variables = [*self.module.variables]
        for name, field in zip(self._fields, self.layout.fields, strict=True):
            variables.append(Variable(name, Type.U64 if field.type is Type.U64 else Type.U32))
        variables += (Variable(name, type_) for type_, name in self._scratch.items())
        return Split(
            self.module,
            self.projection,
            tuple(map(self._continuation, self.certificate.scopes)),
            tuple(variables),
            self._fields,
            self._scratch,
            self._buffer,
        )

    def token(self, edge: Transition) -> int:
        """Returns the token that a transition leaves in the frame."""
        return edge.target

    def defined(self, flag: str, scratch: str) -> Instruction:
        """Returns an instruction that puts a Boolean in `scratch`, fit to be packed.

        A live one may be poison on a path that never observes it, and would make its whole word
        poison.
        """
        return Compute(scratch, Op.FREEZE, (flag,))

    def _continuation(self, scope: Scope) -> Continuation:
        unpacking = [
            instruction
            for atom in members(self.projection.loaded(scope))
            for instruction in self._unpack(atom)
        ]
        start = Block(self._labels.fresh("start"), tuple(unpacking), Jump(scope.root))
        outputs: dict[str, tuple[int, ...]] = {}
        exits: list[Block] = []
        exit_labels: dict[str, dict[str, str]] = {}
        for edge in scope.transitions:
            block = self._exit(edge)
            exits.append(block)
            root = self.certificate.scopes[edge.target].root
            exit_labels.setdefault(edge.source, {})[root] = block.label
            outputs[block.label] = (TOKEN, HINT, *(w.field for w in self.projection.writes(edge)))
        body = []
        finish = Compute(self._fields[TOKEN], Op.COPY, (u32(FINISHED),))
        for label in scope.blocks:
            block = self._blocks[label]
            instructions, end = block.instructions, raw(block.terminator)
            if label in exit_labels:
                targets = [exit_labels[label].get(target, target) for target in successors(end)]
                end = (
                    Jump(targets[0]) if isinstance(end, Suspend) else with_successors(end, targets)
                )
            elif not successors(end):
                instructions = (*instructions, finish)
                outputs[label] = (TOKEN,)
            body.append(Block(label, instructions, end, block.unroll))
        return Continuation(scope, (start, *body, *exits), outputs)

    def _exit(self, edge: Transition) -> Block:
        """Returns the block of a transition, which fills the local frame and returns."""
        code: list[Instruction] = []
        for write in self.projection.writes(edge):
            packed = self.layout.fields[write.field].type is Type.BOOL
            code += self._pack(write) if packed else self._spill(write)
        end = self._blocks[edge.source].terminator
        hint = end.hint if isinstance(end, Suspend) and end.hint is not None else u32(0)
        code.append(Compute(self._fields[HINT], Op.FREEZE, (hint,)))
        code.append(Compute(self._fields[TOKEN], Op.COPY, (u32(self.token(edge)),)))
        return Block(self._labels.fresh("leave"), tuple(code), Return())

    def _spill(self, write: Write) -> list[Instruction]:
        """Returns code that copies an integer or a float to its field."""
        field, code = self._fields[write.field], list[Instruction]()
        for number in members(write.atoms):
            type_ = self.certificate.atoms[number].type
            if held_as(type_) is type_:
                code.append(self._read(number, field))
            else:
                op, scratch = Op.FTOI if type_ is Type.F32 else Op.CAST, self._scratch[type_]
                code += (self._read(number, scratch), Compute(field, op, (scratch,)))
        return code

    def _pack(self, write: Write) -> list[Instruction]:
        """Returns code that builds a packed word from its kept lanes and its stored Booleans."""
        word = self._fields[write.field]
        flag, bit = self._scratch[Type.BOOL], self._scratch[Type.U32]
        code: list[Instruction] = [
            Compute(word, Op.COPY, (u32(0),))
            if write.kept is None
            else Compute(word, Op.AND, (word, u32(write.kept)))
        ]
        for number in members(write.atoms):
            atom = self.certificate.atoms[number]
            if atom.index is not None:
                code.append(self._read(number, flag))
            code += (
                self.defined(atom.variable if atom.index is None else flag, flag),
                Compute(bit, Op.SELECT, (flag, u32(1 << self.layout.lane_of[number]), u32(0))),
                Compute(word, Op.OR, (word, bit)),
            )
        return code

    def _read(self, number: int, into: str) -> Instruction:
        """Returns an instruction that copies an atom to a scalar."""
        atom = self.certificate.atoms[number]
        if atom.index is None:
            return Compute(into, Op.COPY, (atom.variable,))
        return Load(into, atom.variable, u32(atom.index))

    def _unpack(self, number: int) -> list[Instruction]:
        """Returns code that sets an atom from its field."""
        atom = self.certificate.atoms[number]
        value: Operand = self._fields[self.layout.field_of[number]]
        code: list[Instruction] = []
        if atom.type is Type.BOOL:
            shifted = self._scratch[Type.U32]
            code.append(Compute(shifted, Op.SHR, (value, u32(self.layout.lane_of[number]))))
            if atom.index is None:
                return [*code, Compute(atom.variable, Op.CAST, (shifted,))]
            value = self._scratch[Type.BOOL]
            code.append(Compute(value, Op.CAST, (shifted,)))
        elif held_as(atom.type) is not atom.type:
            op = Op.ITOF if atom.type is Type.F32 else Op.CAST
            code.append(Compute(self._scratch[atom.type], op, (value,)))
            value = self._scratch[atom.type]
        if atom.index is None:
            return [*code, Compute(atom.variable, Op.COPY, (value,))]
        return [*code, Store(atom.variable, u32(atom.index), value)]

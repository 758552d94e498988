"""Keeps a function's graph, and replaces what its blocks compute by a stand-in.

A coroutine keeps its intrinsics and all that they need. Exception edges become plain edges.
"""

from dataclasses import replace

from ...edits import Strength
from ...graph import predecessors
from .control import case_values, constant_slot, deciding, has_payload, return_from, write_switch
from .instructions import Instruction
from .model import Block, Dialect, Function, Phi
from .repair import MISSING, fresh_names, load_unknown
from .syntax import first_type


def abstract(function: Function, strength: Strength, dialect: Dialect) -> Function:
    """The result still needs `repair`, which gives unknown values to the bare graph."""
    if strength is Strength.SLICES:
        blocks = [_sliced(block, number) for number, block in enumerate(function.blocks)]
    else:
        blocks = _Abstraction(function, strength, dialect).blocks()
    return replace(function.with_blocks(blocks), short_names=True)


def _sliced(block: Block, number: int) -> Block:
    """A call gets the block's number for each integer, so a trace of calls still tells the path."""

    def numbered(step: Instruction) -> Instruction:
        if step.opcode != "call" or step.callee.startswith("@llvm."):
            return step
        wide = [name for name in step.uses if step.type_at(name) in ("i16", "i32", "i64")]
        return step.substituted(dict.fromkeys(wide, str(number % 2**15)))

    pad = block.body[:1] if block.is_pad else ()
    block = block._replace(phis=(), body=tuple(map(numbered, block.body[len(pad) :])))
    names = deciding(block)
    return block._replace(body=(*pad, *[step for step in block.body if step.key in names]))


def _thread_id(function: Function) -> Instruction | None:
    """A GPU's own source of divergence, such as `llvm.amdgcn.workitem.id.x`."""
    for step in function.blocks[0].body:
        named = any(word in step.callee for word in (".id", ".tid", "_id"))
        if named and step.type == "i32" and not step.uses:
            return step
    return None


class _Abstraction:
    def __init__(self, function: Function, strength: Strength, dialect: Dialect) -> None:
        self._function, self._strength, self._dialect = function, strength, dialect
        self._names = fresh_names(function)
        self._sources = predecessors(function.graph)
        self._values = {label: next(self._names) for label in function.graph}  # at each block's end
        self._thread_id = _thread_id(function)
        intrinsics = [s.key for s in function.instructions() if s.callee.startswith("@llvm.coro.")]
        self._kept = function.slice(intrinsics)
        self._constant = 0

    def blocks(self) -> list[Block]:
        blocks = [self._block(block) for block in self._function.blocks]
        return self._carry_value(blocks) if self._strength is Strength.VALUES else blocks

    def _block(self, block: Block) -> Block:
        body = [step for step in block.body if step.key in self._kept]
        if self._thread_id and block is self._function.blocks[0]:
            body.insert(0, self._thread_id)
        if self._strength is Strength.PAYLOAD and has_payload(block):
            body.append(self._store(self._next_constant()))
        terminator = block.terminator
        is_coroutines = terminator.condition in self._kept
        if not is_coroutines and constant_slot(terminator) is None:
            code = self._terminator(terminator, body) or "unreachable"
            terminator = Instruction(f"end {block.label}", code.split()[0], code)
        phis = tuple(phi for phi in block.phis if phi.key in self._kept)
        return Block(block.label, phis, tuple(body), terminator)

    def _terminator(self, old: Instruction, body: list[Instruction]) -> str | None:
        targets = old.targets
        if old.opcode == "unreachable":
            return None
        if not targets:
            return return_from(self._function)
        if len(targets) == 1 and old.opcode != "switch":
            return f"br label {targets[0]}"
        is_branch = len(targets) == 2 and old.opcode != "switch"
        decider = self._decider(is_branch, body)
        if is_branch:
            return f"br i1 {decider}, label {targets[0]}, label {targets[1]}"
        values = [str(value) for value in range(len(targets) - 1)]
        if old.opcode == "switch" and first_type(old.code) == "i32":
            values = case_values(old)
        return write_switch("i32", decider, targets[0], list(zip(values, targets[1:], strict=True)))

    def _decider(self, is_branch: bool, body: list[Instruction]) -> str:
        if self._strength is Strength.GRAPH:
            return MISSING
        body.append(load_unknown(next(self._names), self._dialect))
        other = self._thread_id.key if self._thread_id else self._next_constant()
        if is_branch or self._thread_id:
            opcode, operation = ("icmp", "icmp ult") if is_branch else ("xor", "xor")
            code = f"{operation} i32 {body[-1].key}, {other}"
            body.append(Instruction(next(self._names), opcode, code))
        return body[-1].key

    def _carry_value(self, blocks: list[Block]) -> list[Block]:
        """One value flows through every block: a phi at each join, and a sum for each payload."""
        ends: dict[str, str] = {}
        for block, old in zip(blocks, self._function.blocks, strict=True):
            if has_payload(old) or len(self._sources[block.label]) != 1:
                ends[block.label] = self._values[block.label]
        for label in self._function.graph:
            path: dict[str, None] = {}
            while label not in ends and label not in path:
                path[label] = None
                label = self._sources[label][0]
            ends.update(dict.fromkeys(path, ends.get(label, "0")))
        return [
            self._carrying(block, has_payload(old), ends)
            for block, old in zip(blocks, self._function.blocks, strict=True)
        ]

    def _carrying(self, block: Block, payload: bool, ends: dict[str, str]) -> Block:
        sources, end = self._sources[block.label], ends[block.label]
        phis, body = list(block.phis), list(block.body)
        start = next(self._names) if payload else end
        if not sources:
            body.append(load_unknown(start, self._dialect))
        elif len(sources) == 1:
            start = ends[sources[0]]
        else:
            phis.append(Phi(start, "phi i32", {source: ends[source] for source in sources}))
        if payload:
            opcode = "add" if self._constant % 2 else "xor"
            body.append(Instruction(end, opcode, f"{opcode} i32 {start}, {self._next_constant()}"))
        if block.terminator.opcode == "ret":
            body.append(self._store(end))
        return block._replace(phis=tuple(phis), body=tuple(body))

    def _store(self, value: str) -> Instruction:
        code = f"store volatile i32 {value}, {self._dialect.pointer}"
        return Instruction(f"store {next(self._names)}", "store", code)

    def _next_constant(self) -> str:
        self._constant += 1
        return str(self._constant)

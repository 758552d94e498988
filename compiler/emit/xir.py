"""A module as LuisaCompute's XIR interchange text: one kernel, with its blocks in their order.

Variables become allocas, so the kernel has no phi, which Luisa's restructuring refuses. Each buffer
is an argument in which instance `i` owns the words from `i * length`. A block is added before an
entry that has predecessors, and for the resume of a suspend whose target has other predecessors.
"""

import re
from collections import Counter
from itertools import count

from ..ir import (
    BITS,
    Branch,
    Break,
    Buffer,
    Compute,
    Const,
    Continue,
    Instruction,
    Load,
    Loop,
    Module,
    Op,
    Operand,
    Return,
    Store,
    Suspend,
    Switch,
    Terminator,
    Type,
    Undef,
    Unreachable,
    Variable,
    successors,
    u32,
)

_TYPES = {Type.BOOL: "bool", Type.U32: "uint", Type.U64: "ulong"}
_OPERATIONS = {
    Op.NOT: "unary_bit_not",
    Op.ADD: "binary_add",
    Op.SUB: "binary_sub",
    Op.MUL: "binary_mul",
    Op.DIV: "binary_div",
    Op.REM: "binary_mod",
    Op.SHL: "binary_shift_left",
    Op.SHR: "binary_shift_right",
    Op.AND: "binary_bit_and",
    Op.OR: "binary_bit_or",
    Op.XOR: "binary_bit_xor",
    Op.EQ: "binary_equal",
    Op.NE: "binary_not_equal",
    Op.LT: "binary_less",
    Op.LE: "binary_less_equal",
}
_NULL = -1


def emit_xir(module: Module) -> str:
    return _Writer(module).text()


def _named(name: str) -> str:
    identifier = re.sub(r"\W", "_", name, flags=re.ASCII)
    return f' metadata 1 md name "{identifier}"'


class _Writer:
    def __init__(self, module: Module) -> None:
        self._module, self._storage = module, module.storage()
        self._ids = count(1)  # 0 is the kernel
        self._globals: dict[tuple[str, str], int] = {}
        self._places = {buffer.name: next(self._ids) for buffer in module.buffers}
        self._labels = {block.label: next(self._ids) for block in module.blocks}
        self._edges_to = Counter(t for block in module.blocks for t in successors(block.terminator))
        suspends = (b for b in module.blocks if isinstance(b.terminator, Suspend))
        self._tokens = {block.label: token for token, block in enumerate(suspends, 1)}
        self._blocks: list[str] = []
        self._code: list[str] = []
        self._block = _NULL

    def text(self) -> str:
        module = self._module
        resumed = {
            block.terminator.target: self._tokens[block.label]
            for block in module.blocks
            if isinstance(block.terminator, Suspend) and self._resumes_in_place(block.terminator)
        }
        body = next(self._ids) if self._edges_to[module.entry] else self._labels[module.entry]
        self._begin(body, "start" if self._edges_to[module.entry] else module.entry)
        for variable in module.variables:
            type_ = _TYPES[variable.type]
            type_ = type_ if variable.length is None else f"array<{type_},{variable.length}>"
            place = self._put("alloca", type_, "local", tail=_named(variable.name))
            self._places[variable.name] = place
        if self._edges_to[module.entry]:
            self._put("branch", "void", _NULL, self._labels[module.entry])
        for block in module.blocks:
            if self._labels[block.label] != body:
                self._begin(self._labels[block.label], block.label)
            if block.label in resumed:
                self._put("coro_resume", "void", _NULL, _NULL, aux=(resumed[block.label],))
            for instruction in block.instructions:
                self._instruction(instruction)
            self._terminator(block.terminator, block.label)
        arguments = [
            f'argument {self._places[b.name]} resource "buffer<uint>"{_named(b.name)}'
            for b in module.buffers
        ]
        globals_ = [f"{kind} {id_} {rest}" for (kind, rest), id_ in self._globals.items()]
        function = [
            *(f"arguments {len(arguments)}", *arguments),
            *(f"blocks {len(self._blocks)}", *self._blocks, f"body {body}"),
            *(f"instructions {len(self._code)}", *self._code),
        ]
        inside = [
            *(f"globals {len(globals_)}", *globals_, "functions 1"),
            *(
                'function 0 kernel "void" 64 1 1 {' + _named("kernel"),
                *(f"  {line}" for line in function),
                "}",
            ),
        ]
        return "\n".join(["xir.text 1", "module {", *(f"  {line}" for line in inside), "}\n"])

    def _resumes_in_place(self, suspend: Suspend) -> bool:
        return self._edges_to[suspend.target] == 1 and suspend.target != self._module.entry

    def _begin(self, block: int, name: str) -> None:
        self._block = block
        self._blocks.append(f"block {block}{_named(name)}")

    def _put(
        self,
        opcode: str,
        type_: str,
        word: str | int,
        *operands: int,
        aux: tuple[int, ...] = (),
        tail: str = "",
    ) -> int:
        result = next(self._ids)
        numbers = " ".join(map(str, (len(operands), *operands, len(aux), *aux)))
        self._code.append(
            f'instruction {result} {self._block} {opcode} "{type_}" {word} {numbers}{tail}'
        )
        return result

    def _global(self, kind: str, rest: str) -> int:
        if (kind, rest) not in self._globals:
            self._globals[kind, rest] = next(self._ids)
        return self._globals[kind, rest]

    def _type_of(self, operand: Operand) -> Type:
        item = self._storage[operand] if isinstance(operand, str) else operand
        return Type.U32 if isinstance(item, Buffer) else item.type

    def _value(self, operand: Operand) -> int:
        type_ = _TYPES[self._type_of(operand)]
        match operand:
            case Const():
                digits = operand.value.to_bytes((BITS[operand.type] + 7) // 8, "little").hex()
                return self._global("constant", f'"{type_}" "{digits}"')
            case Undef():
                return self._global("undefined", f'"{type_}"')
            case _:
                return self._put("load", type_, _NULL, self._places[operand])

    def _arithmetic(self, word: str, type_: Type, *operands: int) -> int:
        return self._put("arithmetic", _TYPES[type_], word, *operands)

    def _instance(self) -> int:
        dispatch = self._global("special", "dispatch_id")
        return self._arithmetic("extract", Type.U32, dispatch, self._value(u32(0)))

    def _index(self, item: Variable | Buffer, index: Operand) -> int:
        length = item.length or 1
        if isinstance(index, Const):
            wrapped = self._value(u32(index.value % length))
        else:
            operands = (self._value(index), self._value(u32(length)))
            wrapped = self._arithmetic("binary_mod", Type.U32, *operands)
        if isinstance(item, Variable):
            return self._put("gep", _TYPES[item.type], _NULL, self._places[item.name], wrapped)
        first = self._arithmetic("binary_mul", Type.U32, self._instance(), self._value(u32(length)))
        return self._arithmetic("binary_add", Type.U32, first, wrapped)

    def _instruction(self, instruction: Instruction) -> None:
        match instruction:
            case Store(target, index, stored):
                item = self._storage[target]
                place, value = self._index(item, index), self._value(stored)
                if isinstance(item, Buffer):
                    operands = (self._places[target], place, value)
                    self._put("resource_write", "void", "buffer_write", *operands)
                else:
                    self._put("store", "void", _NULL, place, value)
                return
            case Load(_, source, index):
                item = self._storage[source]
                place = self._index(item, index)
                if isinstance(item, Buffer):
                    value = self._put(
                        "resource_read", "uint", "buffer_read", self._places[source], place
                    )
                else:
                    value = self._put("load", _TYPES[item.type], _NULL, place)
            case Compute():
                value = self._compute(instruction)
        self._put("store", "void", _NULL, self._places[instruction.result], value)

    def _compute(self, compute: Compute) -> int:
        type_ = self._type_of(compute.result)
        values = [self._value(operand) for operand in compute.operands]
        match compute.op:
            case Op.ID:
                return self._instance()
            case Op.FREEZE if isinstance(compute.operands[0], Undef):
                return self._value(Const(type_, 0))
            case Op.COPY | Op.FREEZE:
                return values[0]
            case Op.CAST:
                source = self._type_of(compute.operands[0])
                if source is type_:
                    return values[0]
                if type_ is Type.BOOL:
                    one = self._value(Const(source, 1))
                    values[0] = self._arithmetic("binary_bit_and", source, values[0], one)
                return self._put("cast", _TYPES[type_], "static_cast", values[0])
            case Op.SELECT:  # XIR's order is false, true, condition
                return self._arithmetic("select", type_, *reversed(values))
            case Op.DIV | Op.REM:
                values[1] = self._arithmetic("max", type_, values[1], self._value(Const(type_, 1)))
            case Op.SHL | Op.SHR:
                mask = self._value(Const(type_, BITS[type_] - 1))
                values[1] = self._arithmetic("binary_bit_and", type_, values[1], mask)
        return self._arithmetic(_OPERATIONS[compute.op], type_, *values)

    def _terminator(self, terminator: Terminator, label: str) -> None:
        targets = [self._labels[target] for target in successors(terminator)]
        aux: tuple[int, ...] = ()
        if isinstance(terminator, Branch | Switch | Loop) and terminator.merge is not None:
            aux = (self._labels[terminator.merge],)
        match terminator:
            case Branch():
                opcode = "if" if aux else "conditional_branch"
                targets.insert(0, self._value(terminator.condition))
            case Switch():
                opcode = "switch" if aux else "indexed_branch"
                targets.insert(0, self._value(terminator.selector))
                aux += tuple(value for value, _ in terminator.cases)
            case Suspend():
                token = (self._tokens[label],)
                name = f' payloads 1 "suspend_{token[0]}"'
                self._put("coro_suspend", "void", _NULL, _NULL, aux=token, tail=name)
                if self._resumes_in_place(terminator):
                    return
                self._begin(next(self._ids), f"resume_{token[0]}")
                self._put("coro_resume", "void", _NULL, _NULL, aux=token)
                opcode = "branch"
            case Unreachable():
                self._put("unreachable", "void", _NULL, tail=' payloads 1 ""')
                return
            case Return():
                opcode, targets = "return", [_NULL]
            case _:
                opcodes = {Loop: "simple_loop", Break: "break", Continue: "continue"}
                opcode = opcodes.get(type(terminator), "branch")
        self._put(opcode, "void", _NULL, *targets, aux=aux)

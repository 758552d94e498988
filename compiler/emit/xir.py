"""Writes a module as LuisaCompute's XIR interchange text, block for block.

Variables become allocas, so the kernel has no phi, which Luisa's restructuring refuses. Each buffer
is an argument in which instance `i` owns the words from `i * length`. A block is added before an
entry that has predecessors, and for the resume of a suspend whose target has other predecessors.
A callable with several results gives them through reference arguments. Hints are dropped.
"""

import re
import struct
from collections import Counter
from itertools import count

from ..ir import (
    BITS,
    INTEGERS,
    Branch,
    Break,
    Buffer,
    Call,
    Compute,
    Const,
    Continue,
    Function,
    Inlining,
    Instruction,
    Load,
    Loop,
    Module,
    Op,
    Operand,
    Return,
    Right,
    Role,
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
from ..ir.groups import refuse_cooperation
from ..unwinding.flatten import flattened
from .shader import WORKGROUP_SIZE

_TYPES = {
    Type.BOOL: "bool",
    Type.U8: "ubyte",
    Type.U16: "ushort",
    Type.U32: "uint",
    Type.U64: "ulong",
    Type.F32: "float",
}
SPELLINGS: dict[Op, str | None] = {
    # A signed operation is given signed operands. None where `_compute` has more to decide.
    Op.ID: None,
    Op.COPY: None,
    Op.FREEZE: None,
    Op.SELECT: None,
    Op.CAST: None,
    Op.FTOI: None,
    Op.SEXT: "static_cast",
    Op.ITOF: "static_cast",
    Op.NOT: "unary_bit_not",
    Op.AND: "binary_bit_and",
    Op.OR: "binary_bit_or",
    Op.XOR: "binary_bit_xor",
    Op.ADD: "binary_add",
    Op.SUB: "binary_sub",
    Op.MUL: "binary_mul",
    Op.DIV: "binary_div",
    Op.REM: "binary_mod",
    Op.SDIV: "binary_div",
    Op.SREM: "binary_mod",
    Op.SHL: "binary_shift_left",
    Op.SHR: "binary_shift_right",
    Op.SAR: "binary_shift_right",
    Op.MIN: "min",
    Op.MAX: "max",
    Op.SMIN: "min",
    Op.SMAX: "max",
    Op.EQ: "binary_equal",
    Op.NE: "binary_not_equal",
    Op.LT: "binary_less",
    Op.LE: "binary_less_equal",
    Op.SLT: "binary_less",
    Op.SLE: "binary_less_equal",
    Op.FNEG: "unary_minus",
    Op.FADD: "binary_add",
    Op.FSUB: "binary_sub",
    Op.FMUL: "binary_mul",
    Op.FMIN: "min",
    Op.FMAX: "max",
    Op.FEQ: "binary_equal",
    Op.FLT: "binary_less",
    Op.FLE: "binary_less_equal",
}
_NULL = -1
"""What the format has in the place of an operand or a keyword that is absent."""


def emit_xir(module: Module) -> str:
    """Returns the interchange text of a kernel and its callables."""
    refuse_cooperation(module, "cfgcut's XIR")
    unit, module = _Unit(), flattened(module)
    lines = [
        line for each in module.functions for line in _FunctionWriter(unit, each.body, each).lines()
    ]
    lines += _FunctionWriter(unit, module, None).lines()
    globals_ = [f"{kind} {id_} {rest}" for (kind, rest), id_ in unit.globals.items()]
    inside = [f"globals {len(globals_)}", *globals_, f"functions {1 + len(unit.callables)}", *lines]
    return "\n".join(["xir.text 1", "module {", *(f"  {line}" for line in inside), "}\n"])


class _Unit:
    """What the functions of one module share."""

    def __init__(self) -> None:
        self.ids = count(1)  # 0 is the kernel
        self.globals: dict[tuple[str, str], int] = {}
        self.callables: dict[str, int] = {}


def identifier(name: str) -> str:
    """Returns a name as XIR's metadata has it, which allows only C identifiers."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _metadata(name: str, no_inline: bool = False) -> str:
    """Returns the end of a record that gives it a name, and perhaps the mark `no_inline`."""
    entries = [f'md name "{identifier(name)}"']
    if no_inline:
        entries.insert(0, "md no_inline")
    return f" metadata {len(entries)} {' '.join(entries)}"


class _FunctionWriter:
    """Writes the kernel, or one of its callables."""

    def __init__(self, unit: _Unit, module: Module, function: Function | None) -> None:
        self._module, self._storage, self._function = module, module.storage(), function
        self._ids, self._globals, self._callables = unit.ids, unit.globals, unit.callables
        self._value_arguments: dict[int, Variable] = {}
        self._result_arguments: dict[int, Type] = {}
        if function:
            self._value_arguments = {next(self._ids): each for each in function.parameters}
            if len(function.results) > 1:
                self._result_arguments = {next(self._ids): type_ for type_ in function.results}
        self._pointers = {buffer.name: next(self._ids) for buffer in module.buffers}
        self._labels = {block.label: next(self._ids) for block in module.blocks}
        self._in_degree = Counter(
            t for block in module.blocks for t in successors(block.terminator)
        )
        suspends = (b for b in module.blocks if isinstance(b.terminator, Suspend))
        self._tokens = {block.label: token for token, block in enumerate(suspends, 1)}
        self._blocks: list[str] = []
        self._code: list[str] = []
        self._block = _NULL

    def lines(self) -> list[str]:
        """Returns the function's record."""
        entry = self._write_prologue()
        self._write_blocks(entry)
        arguments = self._arguments()
        function = [
            *(f"arguments {len(arguments)}", *arguments),
            *(f"blocks {len(self._blocks)}", *self._blocks, f"body {entry}"),
            *(f"instructions {len(self._code)}", *self._code),
        ]
        return [self._head(), *(f"  {line}" for line in function), "}"]

    def _write_prologue(self) -> int:
        """Opens the first block, and gives each variable its alloca. Returns that block's id."""
        module = self._module
        adds_entry = self._in_degree[module.entry] > 0
        entry = next(self._ids) if adds_entry else self._labels[module.entry]
        self._begin(entry, "start" if adds_entry else module.entry)
        for variable in module.variables:
            type_ = _TYPES[variable.type]
            if variable.length is not None:
                type_ = f"array<{type_},{variable.length}>"
            metadata = _metadata(variable.name)
            self._pointers[variable.name] = self._emit("alloca", type_, "local", tail=metadata)
        for argument, parameter in self._value_arguments.items():
            self._store(self._pointers[parameter.name], argument)
        if adds_entry:
            self._emit("branch", "void", _NULL, self._labels[module.entry])
        return entry

    def _write_blocks(self, entry: int) -> None:
        resumed = {
            block.terminator.target: self._tokens[block.label]
            for block in self._module.blocks
            if isinstance(block.terminator, Suspend) and self._resumes_in_place(block.terminator)
        }
        for block in self._module.blocks:
            if self._labels[block.label] != entry:
                self._begin(self._labels[block.label], block.label)
            if block.label in resumed:
                self._emit("coro_resume", "void", _NULL, _NULL, aux=(resumed[block.label],))
            for instruction in block.instructions:
                self._instruction(instruction)
            self._terminator(block.terminator, block.label)

    def _arguments(self) -> list[str]:
        lines = []
        for buffer in self._module.buffers:
            id_ = self._pointers[buffer.name]
            lines.append(f'argument {id_} resource "buffer<uint>"{_metadata(buffer.name)}')
        for id_, parameter in self._value_arguments.items():
            lines.append(f'argument {id_} value "{_TYPES[parameter.type]}"')
        for id_, type_ in self._result_arguments.items():
            lines.append(f'argument {id_} reference "{_TYPES[type_]}"')
        return lines

    def _head(self) -> str:
        function = self._function
        if function is None:
            return f'function 0 kernel "void" {WORKGROUP_SIZE} 1 1 {{' + _metadata("kernel")
        self._callables[function.name] = id_ = next(self._ids)
        gives = _TYPES[function.results[0]] if len(function.results) == 1 else "void"
        metadata = _metadata(function.name, function.inlining is Inlining.NEVER)
        return f'function {id_} callable "{gives}" 0 0 0 {{{metadata}'

    def _resumes_in_place(self, suspend: Suspend) -> bool:
        """Whether the `coro_resume` can start the suspend's target, as nothing else leads there."""
        return self._in_degree[suspend.target] == 1 and suspend.target != self._module.entry

    def _begin(self, block: int, name: str) -> None:
        self._block = block
        self._blocks.append(f"block {block}{_metadata(name)}")

    def _emit(
        self,
        opcode: str,
        type_: str,
        word: str | int,
        *operands: int,
        aux: tuple[int, ...] = (),
        tail: str = "",
    ) -> int:
        """Appends an instruction's record, and returns its id.

        `word` is the keyword that picks an operation, `aux` are numbers that are no operands, and
        `tail` holds any payloads and metadata.
        """
        result = next(self._ids)
        numbers = " ".join(map(str, (len(operands), *operands, len(aux), *aux)))
        self._code.append(
            f'instruction {result} {self._block} {opcode} "{type_}" {word} {numbers}{tail}'
        )
        return result

    def _global(self, kind: str, rest: str) -> int:
        """Returns the id of a constant or a special register, which it adds on first use."""
        if (kind, rest) not in self._globals:
            self._globals[kind, rest] = next(self._ids)
        return self._globals[kind, rest]

    def _type_of(self, operand: Operand) -> Type:
        item = self._storage[operand] if isinstance(operand, str) else operand
        return Type.U32 if isinstance(item, Buffer) else item.type

    def _value(self, operand: Operand) -> int:
        """Returns the id of an operand's value, loading it if it is a variable."""
        type_ = _TYPES[self._type_of(operand)]
        match operand:
            case Const(Type.F32):
                return self._global(
                    "constant", f'"float" "{struct.pack("<f", operand.value).hex()}"'
                )
            case Const():
                digits = operand.value.to_bytes((BITS[operand.type] + 7) // 8, "little").hex()
                return self._global("constant", f'"{type_}" "{digits}"')
            case Undef():
                return self._global("undefined", f'"{type_}"')
            case _:
                return self._emit("load", type_, _NULL, self._pointers[operand])

    def _arithmetic(self, word: str, type_: Type, *operands: int) -> int:
        return self._emit("arithmetic", _TYPES[type_], word, *operands)

    def _instance(self) -> int:
        dispatch = self._global("special", "dispatch_id")
        return self._arithmetic("extract", Type.U32, dispatch, self._value(u32(0)))

    def _element(self, item: Variable | Buffer, index: Operand) -> int:
        """Returns a pointer to an array's element, or the index of a word in a whole buffer."""
        length = item.length or 1
        if isinstance(index, Const):
            wrapped = self._value(u32(index.value % length))
        else:
            operands = (self._value(index), self._value(u32(length)))
            wrapped = self._arithmetic("binary_mod", Type.U32, *operands)
        if isinstance(item, Variable):
            return self._emit("gep", _TYPES[item.type], _NULL, self._pointers[item.name], wrapped)
        if item.role is Role.UNIFORM:
            return wrapped
        first = self._arithmetic("binary_mul", Type.U32, self._instance(), self._value(u32(length)))
        return self._arithmetic("binary_add", Type.U32, first, wrapped)

    def _store(self, pointer: int, value: int) -> None:
        self._emit("store", "void", _NULL, pointer, value)

    def _instruction(self, instruction: Instruction) -> None:
        match instruction:
            case Compute(result):
                self._store(self._pointers[result], self._compute(instruction))
            case Load(result, source, index):
                self._store(self._pointers[result], self._load_element(source, index))
            case Store(target, index, value):
                self._store_element(target, index, value)
            case Call():
                self._call(instruction)
            case _:
                raise AssertionError("events are flattened")

    def _load_element(self, name: str, index: Operand) -> int:
        item = self._storage[name]
        element = self._element(item, index)
        if isinstance(item, Buffer):
            return self._emit("resource_read", "uint", "buffer_read", self._pointers[name], element)
        return self._emit("load", _TYPES[item.type], _NULL, element)

    def _store_element(self, name: str, index: Operand, stored: Operand) -> None:
        item = self._storage[name]
        element, value = self._element(item, index), self._value(stored)
        if isinstance(item, Buffer):
            operands = (self._pointers[name], element, value)
            self._emit("resource_write", "void", "buffer_write", *operands)
        else:
            self._store(element, value)

    def _call(self, call: Call) -> None:
        operands = (self._callables[call.callee], *map(self._value, call.operands))
        pointers = [self._pointers[result] for result in call.results]
        if len(call.results) == 1:
            type_ = _TYPES[self._type_of(call.results[0])]
            self._store(pointers[0], self._emit("call", type_, _NULL, *operands))
        else:
            self._emit("call", "void", _NULL, *operands, *pointers)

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
                return self._cast(_TYPES[type_], values[0])
            case Op.SELECT:  # XIR's order is false, true, condition
                return self._arithmetic("select", type_, *reversed(values))
            case Op.FTOI:
                return self._cast("uint", self._cast("int", values[0]))
        op, operand_type = compute.op, self._type_of(compute.operands[-1])
        if op.right is Right.DIVISOR:
            values[1] = self._safe_divisor(op, type_, *values)
        elif op.right is Right.AMOUNT:
            mask = self._value(Const(type_, BITS[type_] - 1))
            values[1] = self._arithmetic("binary_bit_and", type_, values[1], mask)
        word = SPELLINGS[op]
        assert word, f"{op} has no spelling"
        if not op.signed:
            return self._arithmetic(word, type_, *values)
        values = [self._cast(_TYPES[operand_type].removeprefix("u"), value) for value in values]
        opcode = "cast" if word == "static_cast" else "arithmetic"
        value = self._emit(opcode, _TYPES[type_].removeprefix("u"), word, *values)
        return self._cast(_TYPES[type_], value) if type_ in INTEGERS else value

    def _cast(self, type_: str, value: int) -> int:
        return self._emit("cast", type_, "static_cast", value)

    def _safe_divisor(self, op: Op, type_: Type, left: int, right: int) -> int:
        """Returns the divisor, or 1 where the division would be undefined."""
        one, bits = self._value(Const(type_, 1)), BITS[type_]
        right = self._arithmetic("max", type_, right, one)
        if not op.signed:
            return right
        least, negates = (
            self._arithmetic("binary_equal", Type.BOOL, value, self._value(Const(type_, edge)))
            for value, edge in ((left, 2 ** (bits - 1)), (right, 2**bits - 1))
        )
        overflows = self._arithmetic("binary_bit_and", Type.BOOL, least, negates)
        return self._arithmetic("select", type_, right, one, overflows)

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
                self._emit("coro_suspend", "void", _NULL, _NULL, aux=token, tail=name)
                if self._resumes_in_place(terminator):
                    return
                self._begin(next(self._ids), f"resume_{token[0]}")
                self._emit("coro_resume", "void", _NULL, _NULL, aux=token)
                opcode = "branch"
            case Unreachable():
                self._emit("unreachable", "void", _NULL, tail=' payloads 1 ""')
                return
            case Return(returned):
                values = [self._value(each) for each in returned]
                for reference, value in zip(self._result_arguments, values, strict=False):
                    self._store(reference, value)
                opcode, targets = "return", values if len(values) == 1 else [_NULL]
            case _:
                opcodes = {Loop: "simple_loop", Break: "break", Continue: "continue"}
                opcode = opcodes.get(type(terminator), "branch")
        self._emit(opcode, "void", _NULL, *targets, aux=aux)

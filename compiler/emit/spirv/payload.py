"""Writes storage and instructions in SPIR-V. Variables stay in memory, so there are no phis.

SPIR-V has no poison, and `OpUndef` may differ at each use, which `freeze` could not mend. So
undefined values are zero here, as they are in WGSL: one of the values that poison allows.
"""

from collections.abc import Mapping, Sequence

from ...ir import (
    BITS,
    Buffer,
    Call,
    Compute,
    Const,
    Instruction,
    Load,
    Module,
    Op,
    Operand,
    Right,
    Role,
    Store,
    Type,
)
from ..shader import WORK_COUNT, WORK_FIELD_STRIDE, WORK_INSTANCES, WORK_SLOT_STRIDE
from .assembler import Assembler, Code, GlslOp, StorageClass, put

# Decorations, and one built-in, with the specification's numbers.
_BLOCK = 2
_ARRAY_STRIDE = 6
_BUILT_IN = 11
_BINDING = 33
_DESCRIPTOR_SET = 34
_OFFSET = 35
_NO_CONTRACTION = 42
_GLOBAL_INVOCATION_ID = 28

SPELLINGS: dict[Op, Code | GlslOp | None] = {
    # None where `Payload._compute` has more to decide.
    Op.ID: None,
    Op.COPY: None,
    Op.FREEZE: None,
    Op.CAST: None,
    Op.SREM: None,
    Op.SELECT: Code.SELECT,
    Op.SEXT: Code.S_CONVERT,
    Op.NOT: Code.NOT,
    Op.AND: Code.BITWISE_AND,
    Op.OR: Code.BITWISE_OR,
    Op.XOR: Code.BITWISE_XOR,
    Op.ADD: Code.I_ADD,
    Op.SUB: Code.I_SUB,
    Op.MUL: Code.I_MUL,
    Op.DIV: Code.U_DIV,
    Op.REM: Code.U_MOD,
    Op.SDIV: Code.S_DIV,
    Op.SHL: Code.SHIFT_LEFT_LOGICAL,
    Op.SHR: Code.SHIFT_RIGHT_LOGICAL,
    Op.SAR: Code.SHIFT_RIGHT_ARITHMETIC,
    Op.MIN: GlslOp.U_MIN,
    Op.MAX: GlslOp.U_MAX,
    Op.SMIN: GlslOp.S_MIN,
    Op.SMAX: GlslOp.S_MAX,
    Op.EQ: Code.I_EQUAL,
    Op.NE: Code.I_NOT_EQUAL,
    Op.LT: Code.U_LESS_THAN,
    Op.LE: Code.U_LESS_THAN_EQUAL,
    Op.SLT: Code.S_LESS_THAN,
    Op.SLE: Code.S_LESS_THAN_EQUAL,
    Op.ITOF: Code.CONVERT_S_TO_F,
    Op.FTOI: Code.CONVERT_F_TO_S,
    Op.FNEG: Code.F_NEGATE,
    Op.FADD: Code.F_ADD,
    Op.FSUB: Code.F_SUB,
    Op.FMUL: Code.F_MUL,
    Op.FMIN: GlslOp.F_MIN,
    Op.FMAX: GlslOp.F_MAX,
    Op.FEQ: Code.F_ORD_EQUAL,
    Op.FLT: Code.F_ORD_LESS_THAN,
    Op.FLE: Code.F_ORD_LESS_THAN_EQUAL,
}
_ON_BOOLS = {
    Op.NOT: Code.LOGICAL_NOT,
    Op.AND: Code.LOGICAL_AND,
    Op.OR: Code.LOGICAL_OR,
    Op.XOR: Code.LOGICAL_NOT_EQUAL,
    Op.EQ: Code.LOGICAL_EQUAL,
    Op.NE: Code.LOGICAL_NOT_EQUAL,
}


class Payload:
    """Writes the variables and instructions of one body, which has no narrow types."""

    def __init__(self, out: Assembler, module: Module, functions: Mapping[str, int]) -> None:
        self._out, self._module, self._functions = out, module, functions
        self._storage = module.storage()
        self._types = {variable.name: variable.type for variable in module.variables}
        self._word = out.scalar(Type.U32)
        self._pointers: dict[str, int] = {}
        self._thread = self._count = self._instance = self._stride = 0
        self._bases: dict[str, int] = {}

    def declare_globals(self) -> None:
        """Declares the thread's position, the work list and the buffers."""
        out, module = self._out, self._module
        self._vector3 = out.type(Code.TYPE_VECTOR, self._word, 3)
        self.invocation = out.variable(StorageClass.INPUT, self._vector3, "invocation")
        put(out.decorations, Code.DECORATE, self.invocation, _BUILT_IN, _GLOBAL_INVOCATION_ID)
        self._work, *bound = self._bind(["work", *(buffer.name for buffer in module.buffers)])
        self._pointers = {b.name: id_ for b, id_ in zip(module.buffers, bound, strict=True)}

    def declare_variables(self, arguments: Sequence[int] = ()) -> None:
        """Declares the variables, and stores the arguments in the first of them.

        Call it at the top of the function's first block.
        """
        out, variables = self._out, self._module.variables
        for variable in variables:
            type_ = out.scalar(variable.type)
            if variable.length is not None:
                type_ = out.type(Code.TYPE_ARRAY, type_, self._u32(variable.length))
            zero = out.typed_constant(Code.CONSTANT_NULL, type_)
            self._pointers[variable.name] = out.variable(
                StorageClass.FUNCTION, type_, variable.name, zero
            )
        for parameter, argument in zip(variables, arguments, strict=False):
            out.emit(Code.STORE, self._pointers[parameter.name], argument)

    def _bind(self, names: list[str]) -> list[int]:
        """Declares a storage buffer of words for each name, with bindings from 0."""
        out = self._out
        words = out.type(Code.TYPE_RUNTIME_ARRAY, self._word)
        block = out.type(Code.TYPE_STRUCT, words)
        put(out.decorations, Code.DECORATE, words, _ARRAY_STRIDE, 4)
        put(out.decorations, Code.DECORATE, block, _BLOCK)
        put(out.decorations, Code.MEMBER_DECORATE, block, 0, _OFFSET, 0)
        variables = [out.variable(StorageClass.STORAGE_BUFFER, block, name) for name in names]
        for binding, variable in enumerate(variables):
            put(out.decorations, Code.DECORATE, variable, _DESCRIPTOR_SET, 0)
            put(out.decorations, Code.DECORATE, variable, _BINDING, binding)
        return variables

    def has_work_entry(self) -> int:
        """Returns a Boolean that says whether the work list has an entry for this thread."""
        out = self._out
        invocation = out.value(Code.LOAD, self._vector3, self.invocation)
        self._thread = out.value(Code.COMPOSITE_EXTRACT, self._word, invocation, 0)
        self._count = self._work_word(self._u32(WORK_COUNT))
        return out.value(Code.U_LESS_THAN, out.scalar(Type.BOOL), self._thread, self._count)

    def read_work_entry(self) -> None:
        """Reads the thread's instance, and works out where its words start in each buffer."""
        entry = self._arithmetic(Code.I_ADD, self._thread, self._u32(WORK_INSTANCES))
        self._instance = self._work_word(entry)
        for buffer in self._module.buffers:
            if buffer.role is Role.UNIFORM:
                continue
            factors = self._instance, self._u32(buffer.length)
            if buffer.role is Role.FRAME:
                slot = self._work_word(self._arithmetic(Code.I_ADD, entry, self._count))
                factors = slot, self._work_word(self._u32(WORK_SLOT_STRIDE))
                self._stride = self._work_word(self._u32(WORK_FIELD_STRIDE))
            self._bases[buffer.name] = self._arithmetic(Code.I_MUL, *factors)

    def _u32(self, value: int) -> int:
        return self._out.constant(Type.U32, value)

    def _arithmetic(self, code: Code, left: int, right: int) -> int:
        return self._out.value(code, self._word, left, right)

    def _work_word(self, index: int) -> int:
        return self._out.value(Code.LOAD, self._word, self._buffer_word(self._work, index))

    def _buffer_word(self, buffer: int, index: int) -> int:
        pointer = self._out.pointer(StorageClass.STORAGE_BUFFER, self._word)
        return self._out.value(Code.ACCESS_CHAIN, pointer, buffer, self._u32(0), index)

    def _type(self, operand: Operand) -> Type:
        return self._types[operand] if isinstance(operand, str) else operand.type

    def read(self, operand: Operand) -> int:
        out = self._out
        if isinstance(operand, str):
            return out.value(Code.LOAD, out.scalar(self._types[operand]), self._pointers[operand])
        return out.constant(operand.type, operand.value if isinstance(operand, Const) else 0)

    def write(self, instruction: Instruction) -> None:
        out = self._out
        match instruction:
            case Compute(result):
                out.emit(Code.STORE, self._pointers[result], self._compute(instruction))
            case Load(result, source, index):
                type_, address = out.scalar(self._types[result]), self._address(source, index)
                out.emit(Code.STORE, self._pointers[result], out.value(Code.LOAD, type_, address))
            case Store(target, index, value):
                out.emit(Code.STORE, self._address(target, index), self.read(value))
            case Call():
                self._call(instruction)

    def _call(self, call: Call) -> None:
        out, types = self._out, [self._types[name] for name in call.results]
        result_type, callee = out.result_type_of(types), self._functions[call.callee]
        packed = out.value(Code.FUNCTION_CALL, result_type, callee, *map(self.read, call.operands))
        for k, name in enumerate(call.results):
            value = packed
            if len(types) > 1:
                value = out.value(Code.COMPOSITE_EXTRACT, out.scalar(types[k]), packed, k)
            out.emit(Code.STORE, self._pointers[name], value)

    def packed(self, values: Sequence[Operand]) -> int:
        """Returns one value that holds all of a function's results."""
        parts = [self.read(value) for value in values]
        result_type = self._out.result_type_of([self._type(value) for value in values])
        if len(parts) == 1:
            return parts[0]
        return self._out.value(Code.COMPOSITE_CONSTRUCT, result_type, *parts)

    def _address(self, name: str, index: Operand) -> int:
        """Returns a pointer to an element of an array or a buffer. The index wraps."""
        out, item = self._out, self._storage[name]
        length = item.length or 1
        if isinstance(index, Const):
            word = self._u32(index.value % length)
        else:
            word = self._arithmetic(Code.U_MOD, self.read(index), self._u32(length))
        if not isinstance(item, Buffer):
            pointer = out.pointer(StorageClass.FUNCTION, out.scalar(item.type))
            return out.value(Code.ACCESS_CHAIN, pointer, self._pointers[name], word)
        if item.role is Role.FRAME:
            word = self._arithmetic(Code.I_MUL, word, self._stride)
        if item.role is not Role.UNIFORM:
            word = self._arithmetic(Code.I_ADD, self._bases[name], word)
        return self._buffer_word(self._pointers[name], word)

    def _compute(self, compute: Compute) -> int:
        out, op = self._out, compute.op
        if op is Op.ID:
            return self._instance
        type_, source = self._types[compute.result], self._type(compute.operands[-1])
        result_type, values = (
            out.scalar(type_),
            [self.read(operand) for operand in compute.operands],
        )
        if op.right is Right.AMOUNT:
            mask = out.constant(type_, BITS[type_] - 1)
            values[1] = out.value(Code.BITWISE_AND, result_type, values[1], mask)
        elif op.right is Right.DIVISOR:
            values[1] = self._safe_divisor(op, type_, *values)
        match op:
            case Op.COPY | Op.FREEZE:
                return values[0]
            case Op.CAST:
                return self._cast(values[0], source, type_)
            case Op.SREM:  # Vulkan leaves OpSRem undefined on negative numbers
                quotient = out.value(Code.S_DIV, result_type, *values)
                product = out.value(Code.I_MUL, result_type, quotient, values[1])
                return out.value(Code.I_SUB, result_type, values[0], product)
        code = _ON_BOOLS[op] if source is Type.BOOL and op in _ON_BOOLS else SPELLINGS[op]
        assert code, f"{op} has no spelling"
        if isinstance(code, GlslOp):
            return out.extended(code, result_type, *values)
        result = out.value(code, result_type, *values)
        if op.is_float_arithmetic:  # Vulkan may otherwise rearrange it, so that it rounds
            put(out.decorations, Code.DECORATE, result, _NO_CONTRACTION)
        return result

    def _safe_divisor(self, op: Op, type_: Type, left: int, right: int) -> int:
        """Returns the divisor, or 1 where the division would be undefined."""
        out, flag, bits = self._out, self._out.scalar(Type.BOOL), BITS[type_]
        zero, one = out.constant(type_, 0), out.constant(type_, 1)
        undefined = out.value(Code.I_EQUAL, flag, right, zero)
        if op.signed:
            least = out.value(Code.I_EQUAL, flag, left, out.constant(type_, 2 ** (bits - 1)))
            negates = out.value(Code.I_EQUAL, flag, right, out.constant(type_, 2**bits - 1))
            overflows = out.value(Code.LOGICAL_AND, flag, least, negates)
            undefined = out.value(Code.LOGICAL_OR, flag, undefined, overflows)
        return out.value(Code.SELECT, out.scalar(type_), undefined, one, right)

    def _cast(self, value: int, source: Type, type_: Type) -> int:
        out, result_type = self._out, self._out.scalar(type_)
        if source is type_:
            return value
        if source is Type.BOOL:
            one, zero = out.constant(type_, 1), out.constant(type_, 0)
            return out.value(Code.SELECT, result_type, value, one, zero)
        if type_ is Type.BOOL:
            one = out.constant(source, 1)
            lowest = out.value(Code.BITWISE_AND, out.scalar(source), value, one)
            return out.value(Code.I_EQUAL, result_type, lowest, one)
        return out.value(Code.U_CONVERT, result_type, value)

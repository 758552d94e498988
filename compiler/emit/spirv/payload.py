"""Storage and instructions in SPIR-V.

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
from .assembler import Assembler, Code, Glsl, Space, put

_BLOCK, _ARRAY_STRIDE, _BUILT_IN, _BINDING, _DESCRIPTOR_SET, _OFFSET = 2, 6, 11, 33, 34, 35
_GLOBAL_INVOCATION_ID, _NO_CONTRACTION = 28, 42

SPELLINGS: dict[Op, Code | Glsl | None] = {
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
    Op.MIN: Glsl.U_MIN,
    Op.MAX: Glsl.U_MAX,
    Op.SMIN: Glsl.S_MIN,
    Op.SMAX: Glsl.S_MAX,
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
    Op.FMIN: Glsl.F_MIN,
    Op.FMAX: Glsl.F_MAX,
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
    """Of one body, which has no narrow types."""

    def __init__(self, out: Assembler, module: Module, functions: Mapping[str, int]) -> None:
        self._out, self._module, self._functions = out, module, functions
        self._storage = module.storage()
        self._types = {variable.name: variable.type for variable in module.variables}
        self._word = out.scalar(Type.U32)
        self._pointers: dict[str, int] = {}
        self._thread = self._count = self._instance = self._stride = 0
        self._bases: dict[str, int] = {}

    def declare_globals(self) -> None:
        out, module = self._out, self._module
        self._triple = out.type(Code.TYPE_VECTOR, self._word, 3)
        self.invocation = out.variable(Space.INPUT, self._triple, "invocation")
        put(out.decorations, Code.DECORATE, self.invocation, _BUILT_IN, _GLOBAL_INVOCATION_ID)
        self._work, *bound = self._bind(["work", *(buffer.name for buffer in module.buffers)])
        self._pointers = {b.name: id_ for b, id_ in zip(module.buffers, bound, strict=True)}

    def declare_variables(self, arguments: Sequence[int] = ()) -> None:
        """At the top of the function's first block."""
        out, variables = self._out, self._module.variables
        for variable in variables:
            type_ = out.scalar(variable.type)
            if variable.length is not None:
                type_ = out.type(Code.TYPE_ARRAY, type_, self._u32(variable.length))
            zero = out.typed_constant(Code.CONSTANT_NULL, type_)
            self._pointers[variable.name] = out.variable(Space.FUNCTION, type_, variable.name, zero)
        for parameter, argument in zip(variables, arguments, strict=False):
            out.emit(Code.STORE, self._pointers[parameter.name], argument)

    def _bind(self, names: list[str]) -> list[int]:
        out = self._out
        words = out.type(Code.TYPE_RUNTIME_ARRAY, self._word)
        block = out.type(Code.TYPE_STRUCT, words)
        put(out.decorations, Code.DECORATE, words, _ARRAY_STRIDE, 4)
        put(out.decorations, Code.DECORATE, block, _BLOCK)
        put(out.decorations, Code.MEMBER_DECORATE, block, 0, _OFFSET, 0)
        variables = [out.variable(Space.STORAGE_BUFFER, block, name) for name in names]
        for binding, variable in enumerate(variables):
            put(out.decorations, Code.DECORATE, variable, _DESCRIPTOR_SET, 0)
            put(out.decorations, Code.DECORATE, variable, _BINDING, binding)
        return variables

    def is_listed(self) -> int:
        """Whether the work list has an entry for this thread."""
        out = self._out
        invocation = out.value(Code.LOAD, self._triple, self.invocation)
        self._thread = out.value(Code.COMPOSITE_EXTRACT, self._word, invocation, 0)
        self._count = self._listed(self._u32(0))
        return out.value(Code.U_LESS_THAN, out.scalar(Type.BOOL), self._thread, self._count)

    def take_work(self) -> None:
        entry = self._arithmetic(Code.I_ADD, self._thread, self._u32(3))
        self._instance = self._listed(entry)
        for buffer in self._module.buffers:
            if buffer.role is Role.UNIFORM:
                continue
            factors = self._instance, self._u32(buffer.length)
            if buffer.role is Role.FRAME:
                slot = self._listed(self._arithmetic(Code.I_ADD, entry, self._count))
                factors = slot, self._listed(self._u32(1))
                self._stride = self._listed(self._u32(2))
            self._bases[buffer.name] = self._arithmetic(Code.I_MUL, *factors)

    def _u32(self, value: int) -> int:
        return self._out.constant(Type.U32, value)

    def _arithmetic(self, code: Code, left: int, right: int) -> int:
        return self._out.value(code, self._word, left, right)

    def _listed(self, index: int) -> int:
        return self._out.value(Code.LOAD, self._word, self._buffer_word(self._work, index))

    def _buffer_word(self, buffer: int, index: int) -> int:
        pointer = self._out.pointer(Space.STORAGE_BUFFER, self._word)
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
            case Call(results, callee, operands):
                gives = out.returned([self._types[name] for name in results])
                arguments = map(self.read, operands)
                part = whole = out.value(
                    Code.FUNCTION_CALL, gives, self._functions[callee], *arguments
                )
                for k, name in enumerate(results):
                    if len(results) > 1:
                        part = out.value(
                            Code.COMPOSITE_EXTRACT, out.scalar(self._types[name]), whole, k
                        )
                    out.emit(Code.STORE, self._pointers[name], part)

    def packed(self, values: Sequence[Operand]) -> int:
        """As a function returns them."""
        parts, gives = [*map(self.read, values)], self._out.returned([*map(self._type, values)])
        return self._out.value(Code.COMPOSITE_CONSTRUCT, gives, *parts) if parts[1:] else parts[0]

    def _address(self, name: str, index: Operand) -> int:
        out, item = self._out, self._storage[name]
        length = item.length or 1
        if isinstance(index, Const):
            word = self._u32(index.value % length)
        else:
            word = self._arithmetic(Code.U_MOD, self.read(index), self._u32(length))
        if not isinstance(item, Buffer):
            pointer = out.pointer(Space.FUNCTION, out.scalar(item.type))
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
        gives, values = out.scalar(type_), [self.read(operand) for operand in compute.operands]
        if op.right is Right.AMOUNT:
            mask = out.constant(type_, BITS[type_] - 1)
            values[1] = out.value(Code.BITWISE_AND, gives, values[1], mask)
        elif op.right is Right.DIVISOR:
            values[1] = self._divisor(op, type_, *values)
        match op:
            case Op.COPY | Op.FREEZE:
                return values[0]
            case Op.CAST:
                return self._cast(values[0], source, type_)
            case Op.SREM:  # Vulkan leaves OpSRem undefined on negative numbers
                quotient = out.value(Code.S_DIV, gives, *values)
                product = out.value(Code.I_MUL, gives, quotient, values[1])
                return out.value(Code.I_SUB, gives, values[0], product)
        code = _ON_BOOLS[op] if source is Type.BOOL and op in _ON_BOOLS else SPELLINGS[op]
        assert code, f"{op} has no spelling"
        if isinstance(code, Glsl):
            return out.extended(code, gives, *values)
        result = out.value(code, gives, *values)
        if op.is_float_arithmetic:  # Vulkan may otherwise rearrange it, so that it rounds
            put(out.decorations, Code.DECORATE, result, _NO_CONTRACTION)
        return result

    def _divisor(self, op: Op, type_: Type, left: int, right: int) -> int:
        out, flag, bits = self._out, self._out.scalar(Type.BOOL), BITS[type_]
        zero, one = out.constant(type_, 0), out.constant(type_, 1)
        undefined = out.value(Code.I_EQUAL, flag, right, zero)
        if op.signed:
            least = out.value(Code.I_EQUAL, flag, left, out.constant(type_, 1 << bits - 1))
            negates = out.value(Code.I_EQUAL, flag, right, out.constant(type_, (1 << bits) - 1))
            overflows = out.value(Code.LOGICAL_AND, flag, least, negates)
            undefined = out.value(Code.LOGICAL_OR, flag, undefined, overflows)
        return out.value(Code.SELECT, out.scalar(type_), undefined, one, right)

    def _cast(self, value: int, source: Type, type_: Type) -> int:
        out, gives = self._out, self._out.scalar(type_)
        if source is type_:
            return value
        if source is Type.BOOL:
            one, zero = out.constant(type_, 1), out.constant(type_, 0)
            return out.value(Code.SELECT, gives, value, one, zero)
        if type_ is Type.BOOL:
            one = out.constant(source, 1)
            lowest = out.value(Code.BITWISE_AND, out.scalar(source), value, one)
            return out.value(Code.I_EQUAL, gives, lowest, one)
        return out.value(Code.U_CONVERT, gives, value)

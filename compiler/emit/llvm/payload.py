"""Writes instructions as LLVM text, in the spellings that the recipe chooses.

A *spelling* is one of several ways to write the same thing, such as an addition in one element of a
vector. Every spelling refines the IR's meaning: it gives the same defined values, and never turns
poison that is not observed into undefined behaviour.
"""

from collections.abc import Iterable

from ...ir import (
    BITS,
    Buffer,
    Call,
    Compute,
    Const,
    Instruction,
    Load,
    Op,
    Operand,
    Right,
    Store,
    Type,
    Variable,
)
from ...recipe import Spelling
from .function import Function
from .platform import Platform
from .syntax import TYPES, result_type

SPELLINGS: dict[Op, str | None] = {
    # An opcode, or an intrinsic. None where `Payload._compute` has more to decide.
    Op.ID: None,
    Op.COPY: None,
    Op.SELECT: None,
    Op.CAST: None,
    Op.NOT: None,
    Op.FREEZE: "freeze",
    Op.SEXT: "sext",
    Op.AND: "and",
    Op.OR: "or",
    Op.XOR: "xor",
    Op.ADD: "add",
    Op.SUB: "sub",
    Op.MUL: "mul",
    Op.DIV: "udiv",
    Op.REM: "urem",
    Op.SDIV: "sdiv",
    Op.SREM: "srem",
    Op.SHL: "shl",
    Op.SHR: "lshr",
    Op.SAR: "ashr",
    Op.MIN: "@llvm.umin",
    Op.MAX: "@llvm.umax",
    Op.SMIN: "@llvm.smin",
    Op.SMAX: "@llvm.smax",
    Op.EQ: "icmp eq",
    Op.NE: "icmp ne",
    Op.LT: "icmp ult",
    Op.LE: "icmp ule",
    Op.SLT: "icmp slt",
    Op.SLE: "icmp sle",
    Op.ITOF: "sitofp",
    Op.FTOI: "fptosi",
    Op.FNEG: "fneg",
    Op.FADD: "fadd",
    Op.FSUB: "fsub",
    Op.FMUL: "fmul",
    Op.FMIN: "@llvm.minnum",
    Op.FMAX: "@llvm.maxnum",
    Op.FEQ: "fcmp oeq",
    Op.FLT: "fcmp olt",
    Op.FLE: "fcmp ole",
}
_INTEGER_COMPARISONS = frozenset(op for op, code in SPELLINGS.items() if code and "icmp" in code)
# Looking a member up in its enum is slow, and these are needed for nearly every instruction.
_PLAIN, _AMOUNT, _DIVISOR = Spelling.PLAIN, Right.AMOUNT, Right.DIVISOR
_U32, _BOOL, _F32 = Type.U32, Type.BOOL, Type.F32


def _literal(constant: Const) -> str:
    if constant.type is _BOOL:
        return "true" if constant.value else "false"
    if constant.type is _F32:
        return f"{constant.value}.0"
    return str(constant.value)


def _is_intrinsic(opcode: str) -> bool:
    return opcode.startswith("@")


class Payload:
    """Writes the instructions of one function, and knows each variable's value at that point."""

    def __init__(self, function: Function, platform: Platform) -> None:
        module = function.module
        self._function, self._platform = function, platform
        self._define = function.define
        self._spelling = function.recipe.spelling
        self._storage = module.storage()
        self._types = {variable.name: variable.type for variable in module.variables}
        self._homes: dict[str, Spelling] = {}
        """Where each variable lives: in a plain register, a struct, a vector or memory."""
        self._allocas: dict[str, str] = {}
        """A typed pointer to each array, and to each variable that lives in memory."""
        self.registers: dict[str, str] = {}
        """The LLVM type of each variable that is in SSA form."""
        self.current: dict[str, str] = {}
        """The current SSA value of each of those variables."""
        self._in_plain_register: set[str] = set()
        self._opcodes: dict[tuple[str, Op, Type], str] = {}
        """The answers of `_simple_opcode` so far."""
        for variable in module.variables:
            self._allocate(variable)

    def _allocate(self, variable: Variable) -> None:
        """Gives a variable its home: an alloca, or an SSA register that starts as poison."""
        name, type_ = variable.name, TYPES[variable.type]
        home = self._homes[name] = self._spelling("home", name)
        if variable.length is not None or home is Spelling.MEMORY:
            allocated = type_ if variable.length is None else f"[{variable.length} x {type_}]"
            space = self._platform.stack_space
            slot = self._define(
                name, f"alloca {allocated}" + (f", addrspace({space})" if space else "")
            )
            self._allocas[name] = f"{self._function.dialect.pointer(allocated, space)} {slot}"
            return
        shapes = {Spelling.STRUCT: f"{{ i32, {type_} }}", Spelling.VECTOR: f"<2 x {type_}>"}
        self.registers[name] = shapes.get(home, type_)
        self.current[name] = "poison"
        if home is Spelling.PLAIN:
            self._in_plain_register.add(name)

    def read(self, operand: Operand) -> str:
        """Returns an operand's value, emitting a load or an extraction if its home needs one."""
        if type(operand) is Const:
            return _literal(operand)
        if not isinstance(operand, str):
            return "poison"
        if operand in self._in_plain_register:
            return self.current[operand]
        home = self._homes[operand]
        if home is Spelling.MEMORY:
            type_ = TYPES[self._types[operand]]
            return self._define(operand, f"load {type_}, {self._allocas[operand]}")
        whole = f"{self.registers[operand]} {self.current[operand]}"
        if home is Spelling.STRUCT:
            return self._define(operand, f"extractvalue {whole}, 1")
        return self._define(operand, f"extractelement {whole}, i32 1")

    def assign(self, name: str, value: str) -> None:
        """Makes `value` the variable's current value."""
        if name in self._in_plain_register:
            self.current[name] = value
            return
        home = self._homes[name]
        part = f"{TYPES[self._types[name]]} {value}"
        if home is Spelling.MEMORY:
            self._function.emit(f"store {part}, {self._allocas[name]}")
            return
        into = f"{self.registers[name]} zeroinitializer, {part}"
        struct = home is Spelling.STRUCT
        text = f"insertvalue {into}, 1" if struct else f"insertelement {into}, i32 1"
        self.current[name] = self._define(name, text)

    def write(self, instructions: Iterable[Instruction]) -> None:
        """Writes a block's instructions.

        Most become one plain LLVM instruction on two operands. Campaigns spend much of their time
        here, so that case is written out in the loop, and `_write` has the general one.
        """
        current, plain, types, opcodes = (
            self.current,
            self._in_plain_register,
            self._types,
            self._opcodes,
        )
        define = self._define
        for step in instructions:
            if type(step) is not Compute or len(step.operands) != 2:
                self._write(step)
                continue
            result, op, (first, second) = step.result, step.op, step.operands
            operand_type = types[first] if isinstance(first, str) else first.type
            key = (result, op, operand_type)
            head = opcodes.get(key)
            if head is None:
                head = opcodes[key] = self._simple_opcode(*key)
            if not head:
                self._write(step)
                continue
            left = current[first] if type(first) is str and first in plain else self.read(first)
            right = (
                second.value
                if type(second) is Const and operand_type is _U32
                else self.read(second)
            )
            value = define(result, f"{head} {left}, {right}")
            if result in plain:
                current[result] = value
            else:
                self.assign(result, value)

    def _simple_opcode(self, result: str, op: Op, operand_type: Type) -> str:
        """Returns an opcode and its type, such as `add i32`, or nothing if more must be written."""
        opcode = SPELLINGS.get(op)
        if opcode is None or _is_intrinsic(opcode) or op.right is not Right.VALUE:
            return ""
        if self._spelling(op, result) is not _PLAIN:
            return ""
        return f"{opcode} {TYPES[operand_type]}"

    def _write(self, instruction: Instruction) -> None:
        if isinstance(instruction, Compute):
            self.assign(instruction.result, self._compute(instruction))
        elif isinstance(instruction, Load):
            result = instruction.result
            address = self._address(instruction.source, instruction.index)
            load = f"load {TYPES[self._types[result]]}, {address}"
            self.assign(result, self._define(result, load))
        elif isinstance(instruction, Call):
            self._call_function(instruction)
        else:
            assert isinstance(instruction, Store), "events are flattened, or have their own writer"
            value = self.typed(instruction.value)
            address = self._address(instruction.target, instruction.index)
            self._function.emit(f"store {value}, {address}")

    def _call_function(self, call: Call) -> None:
        function, type_ = self._function, result_type([self._types[name] for name in call.results])
        arguments = ", ".join(map(self.typed, call.operands))
        text = f"call {type_} {function.symbol(call.callee)}({arguments})"
        text += function.convergence_bundle()
        if not call.results:
            function.emit(text)
            return
        value = self._define(call.results[0], text)
        if len(call.results) == 1:
            self.assign(call.results[0], value)
            return
        for k, name in enumerate(call.results):
            self.assign(name, self._define(name, f"extractvalue {type_} {value}, {k}"))

    def packed(self, values: tuple[Operand, ...]) -> str:
        """Returns the operand of a `ret` for these values: `void`, a typed value, or a struct."""
        if len(values) < 2:
            return self.typed(values[0]) if values else "void"
        struct, whole = result_type([self.type_of(value) for value in values]), "poison"
        for k, value in enumerate(values):
            whole = self._define(
                "results", f"insertvalue {struct} {whole}, {self.typed(value)}, {k}"
            )
        return f"{struct} {whole}"

    def typed(self, operand: Operand) -> str:
        """Returns an operand's type and value, such as `i32 %x.3`."""
        return f"{TYPES[self.type_of(operand)]} {self.read(operand)}"

    def type_of(self, operand: Operand) -> Type:
        return self._types[operand] if isinstance(operand, str) else operand.type

    def _address(self, name: str, index: Operand) -> str:
        """Returns a typed pointer to an element of an array or a buffer. The index wraps."""
        item = self._storage[name]
        length = item.length or 1
        word = "0" if length == 1 else self._wrapped(self.read(index), length, "i32")
        if isinstance(item, Buffer):
            return self._buffer_address(item, word)
        element = TYPES[item.type]
        step = f"getelementptr [{length} x {element}], {self._allocas[name]}, i32 0, i32 {word}"
        pointer = self._function.dialect.pointer(element, self._platform.stack_space)
        return f"{pointer} {self._define('at', step)}"

    def _buffer_address(self, buffer: Buffer, index: str) -> str:
        return self._platform.address(self._function, buffer, index)

    def _wrapped(self, value: str, modulus: int, type_: str) -> str:
        """Returns `value` modulo `modulus`."""
        if value.isdecimal():
            return str(int(value) % modulus)
        if modulus.bit_count() > 1:  # no power of two
            return self._define("wrapped", f"urem {type_} {value}, {modulus}")
        return self._define("wrapped", f"and {type_} {value}, {modulus - 1}")

    def _compute(self, compute: Compute) -> str:
        """Writes an operation, and returns its value."""
        result, op, operands = compute.result, compute.op, compute.operands
        if len(operands) == 2:
            first, second = operands
            operand_type = self._types[first] if isinstance(first, str) else first.type
            return self._binary(result, op, operand_type, self.read(first), self.read(second))
        type_ = self._types[result]
        name = TYPES[type_]
        values = [self.read(operand) for operand in operands]
        if opcode := SPELLINGS[op]:
            source = self.type_of(operands[0])
            converts = f" to {name}" if source is not type_ else ""
            return self._define(result, self._applied(opcode, TYPES[source], *values) + converts)
        match op:
            case Op.ID:
                return self._function.instance
            case Op.NOT:
                ones = "true" if type_ is Type.BOOL else "-1"
                return self._binary(result, Op.XOR, type_, values[0], ones)
            case Op.SELECT:
                return self._select(result, name, *values)
            case Op.CAST if (source := self.type_of(operands[0])) is not type_:
                return self._cast(result, source, type_, values[0])
        assert op in (Op.COPY, Op.CAST), f"{op} has no spelling"
        if isinstance(operands[0], str) and operands[0] not in self._in_plain_register:
            return values[0]  # the read is the copy's one instruction
        return self._copy(result, name, values[0])

    def _select(self, result: str, type_: str, condition: str, then: str, otherwise: str) -> str:
        return self._define(result, f"select i1 {condition}, {type_} {then}, {type_} {otherwise}")

    def _cast(self, result: str, source: Type, type_: Type, value: str) -> str:
        if source is Type.BOOL and self._spelling(Op.CAST, result) is Spelling.SELECT:
            return self._select(result, TYPES[type_], value, "1", "0")
        how = "zext" if BITS[source] < BITS[type_] else "trunc"
        return self._define(result, f"{how} {TYPES[source]} {value} to {TYPES[type_]}")

    def _copy(self, result: str, type_: str, value: str) -> str:
        """Writes a copy in its spelling. A plain copy needs no instruction."""
        zero, identity = ("0.0", "fadd") if type_ == "float" else ("0", "or")
        match self._spelling("copy", result):
            case Spelling.CAST:
                return self._define(result, f"bitcast {type_} {value} to {type_}")
            case Spelling.FREEZE if value != "poison":
                return self._define(result, f"freeze {type_} {value}")
            case Spelling.SELECT:
                return self._select(result, type_, "true", value, zero)
            case Spelling.CALL:
                body = f"{identity} {type_} %a, {zero}"
                return self._call_helper(result, f"copy_{type_}", type_, body, type_, value)
        return value

    def _binary(self, result: str, op: Op, type_: Type, left: str, right: str) -> str:
        """Writes an operation on two values, first bringing a shift or a divisor into range."""
        name, opcode = TYPES[type_], SPELLINGS[op]
        assert opcode
        spelling = self._spelling(op, result)
        if op.right is _AMOUNT:
            right = self._wrapped(right, BITS[type_], name)
        elif op.right is _DIVISOR:
            right, spelling = self._nonzero_divisor(name, right), Spelling.PLAIN
            if op.signed:
                left, right = self._without_overflow(type_, left, right)
        if _is_intrinsic(opcode):
            return self._define(result, self._applied(opcode, name, left, right))
        if spelling is _PLAIN:
            return self._define(result, f"{opcode} {name} {left}, {right}")
        return self._respelled(spelling, result, op, type_, left, right)

    def _respelled(
        self, spelling: Spelling, result: str, op: Op, type_: Type, left: str, right: str
    ) -> str:
        """Writes a binary operation in an unusual spelling, or plainly if that does not apply."""
        name, opcode = TYPES[type_], SPELLINGS[op]
        result_name = TYPES[self._types[result]]
        if spelling is Spelling.CALL:
            body = f"{opcode} {name} %a, %b"
            return self._call_helper(result, f"{op}_{name}", result_name, body, name, left, right)
        if spelling is Spelling.VECTOR:
            vector = f"<2 x {name}>"
            left, right = (
                self._define("lanes", f"insertelement {vector} zeroinitializer, {name} {v}, i32 0")
                for v in (left, right)
            )
            elements = self._define("lanes", f"{opcode} {vector} {left}, {right}")
            return self._define(result, f"extractelement <2 x {result_name}> {elements}, i32 0")
        if spelling is Spelling.CAST and type_ not in (Type.U64, Type.F32):
            extend = "sext" if op.signed else "zext"
            left = self._define("wide", f"{extend} {name} {left} to i64")
            right = self._define("wide", f"{extend} {name} {right} to i64")
            wide = self._define(result, f"{opcode} i64 {left}, {right}")
            if op in _INTEGER_COMPARISONS:
                return wide
            return self._define(result, f"trunc i64 {wide} to {name}")
        if spelling is Spelling.SELECT and type_ is Type.BOOL and op in (Op.AND, Op.OR):
            arms = (right, "false") if op is Op.AND else ("true", right)
            return self._select(result, name, left, *arms)
        return self._define(result, f"{opcode} {name} {left}, {right}")

    def _applied(self, opcode: str, type_: str, *values: str) -> str:
        """Returns the text of an instruction, or of a call to an intrinsic, which it declares."""
        if not _is_intrinsic(opcode):
            return f"{opcode} {type_} {', '.join(values)}"
        # Without these flags, which always hold, some back ends would call the C library.
        flags, suffix = ("nnan nsz ", "f32") if type_ == "float" else ("", type_)
        callee = f"{type_} {opcode}.{suffix}"
        self._function.unit.declare(f"declare {callee}({', '.join([type_] * len(values))})")
        return f"call {flags}{callee}({', '.join(f'{type_} {value}' for value in values)})"

    def _without_overflow(self, type_: Type, left: str, right: str) -> tuple[str, str]:
        """Returns the operands for a signed division that cannot overflow.

        In LLVM, dividing the least integer by -1 is undefined behaviour. Dividing it by 1 instead
        gives the result that the IR defines.
        """
        name, bits = TYPES[type_], BITS[type_]
        if right.isdecimal() and int(right) != (1 << bits) - 1:
            return left, right
        left = self._define("dividend", f"freeze {name} {left}")
        least = self._define("least", f"icmp eq {name} {left}, {-(2 ** (bits - 1))}")
        negates = self._define("negates", f"icmp eq {name} {right}, -1")
        overflows = self._define("overflows", f"and i1 {least}, {negates}")
        return left, self._select("divisor", name, overflows, "1", right)

    def _nonzero_divisor(self, type_: str, value: str) -> str:
        """Returns the divisor, with 1 in the place of 0.

        In LLVM, dividing by zero or by poison is undefined behaviour.
        """
        if value.isdecimal():
            return "1" if value == "0" else value
        value = self._define("divisor", f"freeze {type_} {value}")
        zero = self._define("zero", f"icmp eq {type_} {value}, 0")
        return self._select("divisor", type_, zero, "1", value)

    def _call_helper(
        self, result: str, name: str, return_type: str, body: str, parameter_type: str, *values: str
    ) -> str:
        """Calls a helper function whose one instruction is `body`, on `%a` and perhaps `%b`."""
        parameters = ", ".join(f"{parameter_type} %{letter}" for letter in "ab"[: len(values)])
        self._function.unit.declare(
            f"define internal {return_type} @{name}({parameters}) {{\n"
            f"entry:\n  %result = {body}\n  ret {return_type} %result\n}}"
        )
        arguments = ", ".join(f"{parameter_type} {value}" for value in values)
        return self._define(result, f"call {return_type} @{name}({arguments})")

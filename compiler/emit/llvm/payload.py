"""Instructions as LLVM text, in the spelling that the recipe picks.

Every spelling refines the IR's meaning: it gives the same defined values, and never turns poison
that is not observed into undefined behaviour.
"""

from collections.abc import Callable, Iterable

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
from .syntax import TYPES, returned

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
_PLAIN, _AMOUNT, _DIVISOR = Spelling.PLAIN, Right.AMOUNT, Right.DIVISOR  # slow to look up
_U32 = Type.U32
_LITERALS: dict[Type, Callable[[int], str]] = {
    Type.BOOL: ("false", "true").__getitem__,
    Type.F32: "{}.0".format,
}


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
        self._allocas: dict[str, str] = {}
        self.registers: dict[str, str] = {}
        """The LLVM type of each variable that is in SSA form."""
        self.current: dict[str, str] = {}
        """The value of each of those."""
        self._plain: set[str] = set()
        self._heads: dict[tuple[str, Op, Type], str] = {}
        for variable in module.variables:
            self._house(variable)

    def _house(self, variable: Variable) -> None:
        name, type_ = variable.name, TYPES[variable.type]
        home = self._homes[name] = self._spelling("home", name)
        if variable.length is not None or home is Spelling.MEMORY:
            held = type_ if variable.length is None else f"[{variable.length} x {type_}]"
            space = self._platform.stack_space
            slot = self._define(name, f"alloca {held}" + (f", addrspace({space})" if space else ""))
            self._allocas[name] = f"{self._function.dialect.pointer(held, space)} {slot}"
            return
        shapes = {Spelling.STRUCT: f"{{ i32, {type_} }}", Spelling.VECTOR: f"<2 x {type_}>"}
        self.registers[name] = shapes.get(home, type_)
        self.current[name] = "poison"
        if home is Spelling.PLAIN:
            self._plain.add(name)

    def read(self, operand: Operand) -> str:
        if type(operand) is Const:
            return _LITERALS.get(operand.type, str)(operand.value)
        if not isinstance(operand, str):
            return "poison"
        if operand in self._plain:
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
        if name in self._plain:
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
        """Most are one plain LLVM instruction on two operands, and take a short cut here."""
        current, plain, types, heads = self.current, self._plain, self._types, self._heads
        define = self._define
        for step in instructions:
            if type(step) is not Compute or len(step.operands) != 2:
                self._write(step)
                continue
            result, op, (first, second) = step.result, step.op, step.operands
            shared = types[first] if isinstance(first, str) else first.type
            if (head := heads.get(key := (result, op, shared))) is None:
                head = heads[key] = self._plain_head(*key)
            if not head:
                self._write(step)
                continue
            left = current[first] if type(first) is str and first in plain else self.read(first)
            right = second.value if type(second) is Const and shared is _U32 else self.read(second)
            value = define(result, f"{head} {left}, {right}")
            if result in plain:
                current[result] = value
            else:
                self.assign(result, value)

    def _plain_head(self, result: str, op: Op, shared: Type) -> str:
        """Such as `add i32`. Empty if there is more to write."""
        opcode = SPELLINGS.get(op) or "@"
        is_plain = opcode[0] != "@" and op.right is Right.VALUE
        return f"{opcode} {TYPES[shared]}" * (is_plain and self._spelling(op, result) is _PLAIN)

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
        function, gives = self._function, returned([self._types[name] for name in call.results])
        arguments = ", ".join(map(self.typed, call.operands))
        text = f"call {gives} {function.symbol(call.callee)}({arguments})"
        if function.token:
            text += f' [ "convergencectrl"(token {function.token}) ]'
        if not call.results:
            function.emit(text)
            return
        value = self._define(call.results[0], text)
        for k, name in enumerate(call.results):
            part = f"extractvalue {gives} {value}, {k}"
            self.assign(name, self._define(name, part) if call.results[1:] else value)

    def packed(self, values: tuple[Operand, ...]) -> str:
        """As `ret` takes them."""
        if len(values) < 2:
            return self.typed(values[0]) if values else "void"
        struct, whole = returned([self._type(value) for value in values]), "poison"
        for k, value in enumerate(values):
            whole = self._define(
                "results", f"insertvalue {struct} {whole}, {self.typed(value)}, {k}"
            )
        return f"{struct} {whole}"

    def typed(self, operand: Operand) -> str:
        return f"{TYPES[self._type(operand)]} {self.read(operand)}"

    def _type(self, operand: Operand) -> Type:
        return self._types[operand] if isinstance(operand, str) else operand.type

    def _address(self, name: str, index: Operand) -> str:
        item = self._storage[name]
        length = item.length or 1
        word = "0" if length == 1 else self._wrapped(self.read(index), length, "i32")
        if isinstance(item, Buffer):
            return self._platform.address(self._function, item, word)
        element = TYPES[item.type]
        step = f"getelementptr [{length} x {element}], {self._allocas[name]}, i32 0, i32 {word}"
        pointer = self._function.dialect.pointer(element, self._platform.stack_space)
        return f"{pointer} {self._define('at', step)}"

    def _wrapped(self, value: str, modulus: int, type_: str) -> str:
        if value.isdecimal():
            return str(int(value) % modulus)
        if modulus & (modulus - 1):
            return self._define("wrapped", f"urem {type_} {value}, {modulus}")
        return self._define("wrapped", f"and {type_} {value}, {modulus - 1}")

    def _compute(self, compute: Compute) -> str:
        result, op, operands = compute.result, compute.op, compute.operands
        if len(operands) == 2:
            first, second = operands
            shared = self._types[first] if isinstance(first, str) else first.type
            return self._binary(result, op, shared, self.read(first), self.read(second))
        type_ = self._types[result]
        name = TYPES[type_]
        values = [self.read(operand) for operand in operands]
        if opcode := SPELLINGS[op]:
            source = self._type(operands[0])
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
            case Op.CAST if (source := self._type(operands[0])) is not type_:
                return self._cast(result, source, type_, values[0])
        assert op in (Op.COPY, Op.CAST), f"{op} has no spelling"
        if isinstance(operands[0], str) and operands[0] not in self._plain:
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
        zero, keeps = ("0.0", "fadd") if type_ == "float" else ("0", "or")
        match self._spelling("copy", result):
            case Spelling.CAST:
                return self._define(result, f"bitcast {type_} {value} to {type_}")
            case Spelling.FREEZE if value != "poison":
                return self._define(result, f"freeze {type_} {value}")
            case Spelling.SELECT:
                return self._select(result, type_, "true", value, zero)
            case Spelling.CALL:
                body = f"{keeps} {type_} %a, {zero}"
                return self._call(result, f"copy_{type_}", type_, body, type_, value)
        return value

    def _binary(self, result: str, op: Op, type_: Type, left: str, right: str) -> str:
        name, opcode = TYPES[type_], SPELLINGS[op]
        assert opcode
        spelling = self._spelling(op, result)
        if op.right is _AMOUNT:
            right = self._wrapped(right, BITS[type_], name)
        elif op.right is _DIVISOR:
            right, spelling = self._divisor(name, right), Spelling.PLAIN
            if op.signed:
                left, right = self._without_overflow(type_, left, right)
        if opcode[0] == "@":
            return self._define(result, self._applied(opcode, name, left, right))
        if spelling is _PLAIN:
            return self._define(result, f"{opcode} {name} {left}, {right}")
        gives = TYPES[self._types[result]]
        if spelling is Spelling.CALL:
            body = f"{opcode} {name} %a, %b"
            return self._call(result, f"{op}_{name}", gives, body, name, left, right)
        if spelling is Spelling.VECTOR:
            vector = f"<2 x {name}>"
            left, right = (
                self._define("lanes", f"insertelement {vector} zeroinitializer, {name} {v}, i32 0")
                for v in (left, right)
            )
            lanes = self._define("lanes", f"{opcode} {vector} {left}, {right}")
            return self._define(result, f"extractelement <2 x {gives}> {lanes}, i32 0")
        if spelling is Spelling.CAST and type_ not in (Type.U64, Type.F32):
            how = "sext" if op.signed else "zext"
            left, right = (self._define("wide", f"{how} {name} {v} to i64") for v in (left, right))
            wide = self._define(result, f"{opcode} i64 {left}, {right}")
            compared = opcode.startswith("icmp")
            return wide if compared else self._define(result, f"trunc i64 {wide} to {name}")
        if spelling is Spelling.SELECT and type_ is Type.BOOL and op in (Op.AND, Op.OR):
            arms = (right, "false") if op is Op.AND else ("true", right)
            return self._select(result, name, left, *arms)
        return self._define(result, f"{opcode} {name} {left}, {right}")

    def _applied(self, opcode: str, type_: str, *values: str) -> str:
        if opcode[0] != "@":
            return f"{opcode} {type_} {', '.join(values)}"
        # Without these flags, which always hold, some back ends would call the C library.
        flags, suffix = ("nnan nsz ", "f32") if type_ == "float" else ("", type_)
        callee = f"{type_} {opcode}.{suffix}"
        self._function.unit.declare(f"declare {callee}({', '.join([type_] * len(values))})")
        return f"call {flags}{callee}({', '.join(f'{type_} {value}' for value in values)})"

    def _without_overflow(self, type_: Type, left: str, right: str) -> tuple[str, str]:
        """The least number over -1 is undefined behaviour too. Over 1 it gives what we want."""
        name, bits = TYPES[type_], BITS[type_]
        if right.isdecimal() and int(right) != (1 << bits) - 1:
            return left, right
        left = self._define("dividend", f"freeze {name} {left}")
        least = self._define("least", f"icmp eq {name} {left}, {-1 << bits - 1}")
        negates = self._define("negates", f"icmp eq {name} {right}, -1")
        overflows = self._define("overflows", f"and i1 {least}, {negates}")
        return left, self._select("divisor", name, overflows, "1", right)

    def _divisor(self, type_: str, value: str) -> str:
        """LLVM makes it undefined behaviour to divide by zero, or by poison."""
        if value.isdecimal():
            return "1" if value == "0" else value
        value = self._define("divisor", f"freeze {type_} {value}")
        zero = self._define("zero", f"icmp eq {type_} {value}, 0")
        return self._select("divisor", type_, zero, "1", value)

    def _call(self, result: str, name: str, gives: str, body: str, takes: str, *values: str) -> str:
        parameters = ", ".join(f"{takes} %{letter}" for letter in "ab"[: len(values)])
        self._function.unit.declare(
            f"define internal {gives} @{name}({parameters}) {{\n"
            f"entry:\n  %result = {body}\n  ret {gives} %result\n}}"
        )
        arguments = ", ".join(f"{takes} {value}" for value in values)
        return self._define(result, f"call {gives} @{name}({arguments})")

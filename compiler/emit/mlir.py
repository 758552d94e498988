"""Writes modules as MLIR functions in the `cf` and `arith` dialects, with block arguments for phis.

A kernel is `func.func @name(%id: i32, memref, ...)`, each memref being the instance's own words.
Lowered with bare pointers, that is the host's convention for LLVM IR. Poison is written as zero and
`unreachable` as a return. Dead blocks are left out, since MLIR's structurizer refuses them.
"""

import re
from collections.abc import Mapping, Sequence

from ..ir import (
    BITS,
    Branch,
    Call,
    Compute,
    Const,
    Function,
    Instruction,
    Load,
    Module,
    Names,
    Op,
    Operand,
    Return,
    Right,
    Store,
    Switch,
    Terminator,
    Type,
    Unreachable,
    as_signed,
    u32,
)
from ..ir.groups import refuse_cooperation
from ..unwinding.flatten import flattened
from .ssa import plan_ssa

TYPES = {type_: f"i{BITS[type_]}" for type_ in Type} | {Type.F32: "f32"}

SPELLINGS: dict[Op, str | None] = {
    # An operation of `arith`. None where `_BodyWriter._compute` has more to decide.
    **dict.fromkeys((Op.ID, Op.COPY, Op.FREEZE, Op.CAST, Op.NOT)),
    Op.SELECT: "select",
    Op.SEXT: "extsi",
    Op.AND: "andi",
    Op.OR: "ori",
    Op.XOR: "xori",
    Op.ADD: "addi",
    Op.SUB: "subi",
    Op.MUL: "muli",
    Op.DIV: "divui",
    Op.REM: "remui",
    Op.SDIV: "divsi",
    Op.SREM: "remsi",
    Op.SHL: "shli",
    Op.SHR: "shrui",
    Op.SAR: "shrsi",
    Op.MIN: "minui",
    Op.MAX: "maxui",
    Op.SMIN: "minsi",
    Op.SMAX: "maxsi",
    Op.EQ: "cmpi eq,",
    Op.NE: "cmpi ne,",
    Op.LT: "cmpi ult,",
    Op.LE: "cmpi ule,",
    Op.SLT: "cmpi slt,",
    Op.SLE: "cmpi sle,",
    Op.ITOF: "sitofp",
    Op.FTOI: "fptosi",
    Op.FNEG: "negf",
    Op.FADD: "addf",
    Op.FSUB: "subf",
    Op.FMUL: "mulf",
    Op.FMIN: "minimumf",
    Op.FMAX: "maximumf",
    Op.FEQ: "cmpf oeq,",
    Op.FLT: "cmpf olt,",
    Op.FLE: "cmpf ole,",
}


def emit_mlir(kernels: Mapping[str, Module]) -> str:
    """Returns a function for each kernel. A kernel's own functions are called `@KERNEL.NAME`."""
    texts = []
    for name, kernel in kernels.items():
        module = flattened(kernel)
        refuse_cooperation(module, "cfgcut's MLIR")
        names = Names()
        symbols = {f.name: names.fresh(f"{name}.{_identifier(f.name)}") for f in module.functions}
        texts += [_BodyWriter(f.body, symbols, f).text(symbols[f.name]) for f in module.functions]
        texts.append(_BodyWriter(module, symbols).text(name))
    return "\n".join(texts)


def _identifier(name: str) -> str:
    return re.sub(r"[^\w.]", "_", name, flags=re.ASCII)


class _BodyWriter:
    """Writes the kernel, or one of its functions."""

    def __init__(
        self, module: Module, symbols: Mapping[str, str], function: Function | None = None
    ) -> None:
        self._module, self._symbols, self._function = module, symbols, function
        self._storage, self._names = module.storage(), Names(["id"])
        self._types = {variable.name: variable.type for variable in module.variables}
        self._values: dict[str, str] = {}
        """The value of each variable at the point being written. An array's is its memref."""
        self._constants: dict[tuple[str, str], str] = {}
        self._lines: list[str] = []
        self._plan = plan_ssa(module, {v.name for v in module.variables if v.length is None})
        labels = Names()
        self._blocks = {
            block.label: (f"^{labels.fresh(_identifier(block.label))}", phis)
            for block, phis in zip(module.blocks, self._plan.phis, strict=True)
        }

    def text(self, symbol: str) -> str:
        module, function = self._module, self._function
        if function:
            parameters = [self._declare(parameter.name) for parameter in function.parameters]
        else:
            parameters = ["%id: i32", *(self._declare(buffer.name) for buffer in module.buffers)]
        for array in (variable.name for variable in module.variables if variable.length):
            self._values[array] = self._define(array, f"memref.alloca() : {self._type_of(array)}")
        if self._plan.entry_has_predecessors:  # which the first block of a region may not have
            self._lines.append(f"  cf.br {self._edge(module.entry)}")
        prologue = self._lines
        blocks = self._write_blocks()
        visibility = "private " if function else ""
        head = f"func.func {visibility}@{symbol}({', '.join(parameters)})"
        if function and function.results:
            head += f" -> ({', '.join(TYPES[type_] for type_ in function.results)})"
        constants = [
            f"  {name} = arith.constant {text} : {type_}"
            for (text, type_), name in self._constants.items()
        ]
        return "\n".join([f"{head} {{", *constants, *prologue, *blocks, "}\n"])

    def _write_blocks(self) -> list[str]:
        """Visits the live blocks down the dominator tree, and returns their lines in order."""
        plan, lines = self._plan, dict[int, list[str]]()
        reachable = set(plan.forest.order)
        values_at_depth = [self._values]  # what each dominator leaves for the blocks below it
        for at, depth in plan.order:
            if at not in reachable:
                continue
            block = self._module.blocks[at]
            self._values = dict(values_at_depth[depth])
            values_at_depth[depth + 1 :] = [self._values]
            label, phis = self._blocks[block.label]
            arguments = f"({', '.join(map(self._declare, phis))})" if phis else ""
            has_label = at > 0 or plan.entry_has_predecessors
            self._lines = lines[at] = [f"{label}{arguments}:"] if has_label else []
            for instruction in block.instructions:
                self._instruction(instruction)
            self._lines.append(f"  {self._terminator(block.terminator)}")
        return [line for at in sorted(lines) for line in lines[at]]

    def _type_of(self, operand: Operand) -> str:
        if not isinstance(operand, str):
            return TYPES[operand.type]
        element, length = TYPES[self._types.get(operand, Type.U32)], self._storage[operand].length
        return f"memref<{length}x{element}>" if length else element

    def _new_value(self, name: str) -> str:
        """Gives a variable a new SSA value, and returns that."""
        self._values[name] = f"%{self._names.fresh(_identifier(name))}"
        return self._values[name]

    def _declare(self, name: str) -> str:
        """Returns a parameter or a block argument that holds the variable."""
        return f"{self._new_value(name)}: {self._type_of(name)}"

    def _define(self, stem: str, text: str) -> str:
        name = f"%{self._names.fresh(_identifier(stem))}"
        self._lines.append(f"  {name} = {text}")
        return name

    def _constant(self, value: int, type_: str) -> str:
        """Returns a constant's value. All the constants are defined at the top of the function."""
        key = (f"{value}.0" if type_ == "f32" else str(value), type_)
        if key not in self._constants:
            self._constants[key] = f"%{self._names.fresh(f'c{value}_{type_}')}"
        return self._constants[key]

    def _read(self, operand: Operand) -> str:
        """Returns an operand's value. `undef` and an unwritten variable are zero."""
        if isinstance(operand, str) and operand in self._values:
            return self._values[operand]
        value = operand.value if isinstance(operand, Const) else 0
        return self._constant(value, self._type_of(operand))

    def _typed(self, operands: Sequence[Operand]) -> str:
        """Returns operands followed by their types, as in `%a, %b : i32, i1`."""
        values, types = map(self._read, operands), map(self._type_of, operands)
        return f"{', '.join(values)} : {', '.join(types)}" if operands else ""

    def _edge(self, target: str) -> str:
        """Returns a successor, with the current values for its block arguments."""
        label, phis = self._blocks[target]
        return f"{label}({self._typed(phis)})" if phis else label

    def _terminator(self, end: Terminator) -> str:
        match end:
            case Branch(condition, then, otherwise):
                edges = f"{self._edge(then)}, {self._edge(otherwise)}"
                return f"cf.cond_br {self._read(condition)}, {edges}"
            case Switch(selector, default, cases):
                arms = [("default", default), *((as_signed(v, Type.U32), to) for v, to in cases)]
                listed = ",".join(f"\n    {value}: {self._edge(to)}" for value, to in arms)
                return f"cf.switch {self._read(selector)} : i32, [{listed}\n  ]"
            case Return(values):
                return f"return {self._typed(values)}".rstrip()
            case Unreachable():
                results = self._function.results if self._function else ()
                return self._terminator(Return(tuple(Const(type_, 0) for type_ in results)))
            case _:
                return f"cf.br {self._edge(end.target)}"

    def _instruction(self, step: Instruction) -> None:
        if isinstance(step, Compute):
            self._values[step.result] = self._compute(step)
        elif isinstance(step, Load):
            load = f"memref.load {self._element(step.source, step.index)}"
            self._values[step.result] = self._define(step.result, load)
        elif isinstance(step, Call):
            self._call(step)
        else:
            assert isinstance(step, Store), "events are flattened"
            element = self._element(step.target, step.index)
            self._lines.append(f"  memref.store {self._read(step.value)}, {element}")

    def _call(self, call: Call) -> None:
        takes = ", ".join(map(self._type_of, call.operands))
        gives = ", ".join(map(self._type_of, call.results))
        arguments = self._read_all(*call.operands)
        results = ", ".join(map(self._new_value, call.results))
        text = f"func.call @{self._symbols[call.callee]}({arguments}) : ({takes}) -> ({gives})"
        self._lines.append(f"  {results} = {text}" if results else f"  {text}")

    def _element(self, name: str, index: Operand) -> str:
        """Returns the operands of a load or a store of one element. The index wraps."""
        length = self._storage[name].length or 1
        if isinstance(index, Const):
            at = self._constant(index.value % length, "index")
        else:
            word = self._define("at", f"arith.remui {self._read_all(index, u32(length))} : i32")
            at = self._define("at", f"arith.index_castui {word} : i32 to index")
        return f"{self._values[name]}[{at}] : {self._type_of(name)}"

    def _read_all(self, *operands: Operand) -> str:
        return ", ".join(map(self._read, operands))

    def _compute(self, step: Compute) -> str:
        """Writes an operation, and returns its value."""
        if step.op is Op.ID:
            return "%id"
        op, name, last = step.op, SPELLINGS[step.op], step.operands[-1]
        source = self._types[last] if isinstance(last, str) else last.type
        result = self._types[step.result]
        type_, values = TYPES[source], list(map(self._read, step.operands))
        if op is Op.NOT:
            name, values = "xori", [*values, self._constant(-1, type_)]
        elif op is Op.CAST and source is not result:
            name = "extui" if BITS[source] < BITS[result] else "trunci"
        elif name is None:
            return values[0]
        elif op.right is Right.AMOUNT:
            mask = self._constant(BITS[source] - 1, type_)
            values[1] = self._define("amount", f"arith.andi {values[1]}, {mask} : {type_}")
        elif op.right is Right.DIVISOR:
            values[1] = self._safe_divisor(op, source, *values)
        converts = f" to {TYPES[result]}" if len(values) == 1 and source is not result else ""
        return self._define(step.result, f"arith.{name} {', '.join(values)} : {type_}{converts}")

    def _safe_divisor(self, op: Op, source: Type, left: str, right: str) -> str:
        """Returns the divisor, or 1 where the division would be undefined."""
        type_ = TYPES[source]

        def equals(value: str, number: int) -> str:
            constant = self._constant(number, type_)
            return self._define("is", f"arith.cmpi eq, {value}, {constant} : {type_}")

        is_undefined = equals(right, 0)
        if op.signed:
            least = -(2 ** (BITS[source] - 1))
            both = f"{equals(left, least)}, {equals(right, -1)}"
            overflows = self._define("overflows", f"arith.andi {both} : i1")
            is_undefined = self._define("bad", f"arith.ori {is_undefined}, {overflows} : i1")
        one = self._constant(1, type_)
        return self._define("divisor", f"arith.select {is_undefined}, {one}, {right} : {type_}")

"""Modules as MLIR functions in the `cf` and `arith` dialects, with block arguments for phis.

A kernel is `func.func @name(%id: i32, memref, ...)`, each memref being the instance's own words.
Lowered with bare pointers, that is the host's convention for LLVM IR. Poison is written as zero and
`unreachable` as a return. Dead blocks are left out, since MLIR's structurizer refuses them.
"""

import re
from collections.abc import Mapping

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
    # Of `arith`. None where `_Body._compute` has more to decide.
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
    """A kernel's own functions are called `@KERNEL.NAME`."""
    texts = []
    for name, module in zip(kernels, map(flattened, kernels.values()), strict=True):
        refuse_cooperation(module, "cfgcut's MLIR")
        names = Names()
        symbols = {f.name: names.fresh(f"{name}.{_plain(f.name)}") for f in module.functions}
        texts += [_Body(f.body, symbols, f).text(symbols[f.name]) for f in module.functions]
        texts.append(_Body(module, symbols).text(name))
    return "\n".join(texts)


def _plain(name: str) -> str:
    return re.sub(r"[^\w.]", "_", name, flags=re.ASCII)


class _Body:
    def __init__(
        self, module: Module, symbols: Mapping[str, str], function: Function | None = None
    ) -> None:
        self._module, self._symbols, self._function = module, symbols, function
        self._storage, self._names = module.storage(), Names(["id"])
        self._types = {variable.name: variable.type for variable in module.variables}
        self._values: dict[str, str] = {}
        """Of each variable, at the point that is being written. An array's is its memref."""
        self._constants: dict[tuple[str, str], str] = {}
        self._lines: list[str] = []
        self._plan = plan_ssa(module, {v.name for v in module.variables if v.length is None})
        labels = Names()
        self._blocks = {
            block.label: (f"^{labels.fresh(_plain(block.label))}", phis)
            for block, phis in zip(module.blocks, self._plan.phis, strict=True)
        }

    def text(self, symbol: str) -> str:
        module, function, plan = self._module, self._function, self._plan
        given = function.parameters if function else module.buffers
        parameters = ["%id: i32"] * (not function) + [self._declare(each.name) for each in given]
        for array in (variable.name for variable in module.variables if variable.length):
            self._values[array] = self._define(array, f"memref.alloca() : {self._type_of(array)}")
        if plan.entry_has_predecessors:  # which the first block of a region may not have
            self._lines.append(f"  cf.br {self._edge(module.entry)}")
        start, written = self._lines, dict[int, list[str]]()
        reached, above = set(plan.forest.order), [self._values]
        for at, depth in (each for each in plan.order if each[0] in reached):
            block, self._values = module.blocks[at], dict(above[depth])
            above[depth + 1 :] = [self._values]
            label, phis = self._blocks[block.label]
            arguments = f"({', '.join(map(self._declare, phis))})" if phis else ""
            has_label = at or plan.entry_has_predecessors
            self._lines = written[at] = [f"{label}{arguments}:"] if has_label else []
            for instruction in block.instructions:
                self._instruction(instruction)
            self._lines.append(f"  {self._terminator(block.terminator)}")
        results = ", ".join(TYPES[type_] for type_ in function.results) if function else ""
        head = f"func.func {'private ' * bool(function)}@{symbol}({', '.join(parameters)})"
        constants = self._constants.items()
        return "\n".join(
            [
                f"{head} -> ({results}) {{" if results else f"{head} {{",
                *(f"  {name} = arith.constant {text} : {of}" for (text, of), name in constants),
                *start,
                *(line for at in sorted(written) for line in written[at]),
                "}\n",
            ]
        )

    def _type_of(self, operand: Operand) -> str:
        if not isinstance(operand, str):
            return TYPES[operand.type]
        element, length = TYPES[self._types.get(operand, Type.U32)], self._storage[operand].length
        return f"memref<{length}x{element}>" if length else element

    def _declare(self, name: str) -> str:
        self._values[name] = f"%{self._names.fresh(_plain(name))}"
        return f"{self._values[name]}: {self._type_of(name)}"

    def _define(self, stem: str, text: str) -> str:
        name = f"%{self._names.fresh(_plain(stem))}"
        self._lines.append(f"  {name} = {text}")
        return name

    def _constant(self, value: int, type_: str) -> str:
        key = (f"{value}.0" if type_ == "f32" else str(value), type_)
        if key not in self._constants:
            self._constants[key] = f"%{self._names.fresh(f'c{value}_{type_}')}"
        return self._constants[key]

    def _read(self, operand: Operand) -> str:
        if isinstance(operand, str) and operand in self._values:
            return self._values[operand]
        value = operand.value if isinstance(operand, Const) else 0
        return self._constant(value, self._type_of(operand))

    def _typed(self, operands: list[Operand] | tuple[Operand, ...]) -> str:
        values, types = map(self._read, operands), map(self._type_of, operands)
        return f"{', '.join(values)} : {', '.join(types)}" if operands else ""

    def _edge(self, target: str) -> str:
        label, phis = self._blocks[target]
        return f"{label}({self._typed([*phis])})" if phis else label

    def _terminator(self, end: Terminator) -> str:
        match end:
            case Branch(condition, then, otherwise):
                edges = f"{self._edge(then)}, {self._edge(otherwise)}"
                return f"cf.cond_br {self._read(condition)}, {edges}"
            case Switch(selector, default, cases):
                ways = [("default", default), *((as_signed(v, Type.U32), to) for v, to in cases)]
                listed = ",".join(f"\n    {value}: {self._edge(to)}" for value, to in ways)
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
            takes, gives = (", ".join(map(self._type_of, x)) for x in (step.operands, step.results))
            arguments = ", ".join(map(self._read, step.operands))
            names = [self._declare(name).partition(":")[0] for name in step.results]
            call = f"func.call @{self._symbols[step.callee]}({arguments}) : ({takes}) -> ({gives})"
            self._lines.append(f"  {', '.join(names)} = {call}" if names else f"  {call}")
        else:
            assert isinstance(step, Store), "events are flattened"
            element = self._element(step.target, step.index)
            self._lines.append(f"  memref.store {self._read(step.value)}, {element}")

    def _element(self, name: str, index: Operand) -> str:
        length = self._storage[name].length or 1
        if isinstance(index, Const):
            at = self._constant(index.value % length, "index")
        else:
            word = self._define("at", f"arith.remui {self._pair(index, u32(length))} : i32")
            at = self._define("at", f"arith.index_castui {word} : i32 to index")
        return f"{self._values[name]}[{at}] : {self._type_of(name)}"

    def _pair(self, *operands: Operand) -> str:
        return ", ".join(map(self._read, operands))

    def _compute(self, step: Compute) -> str:
        if step.op is Op.ID:
            return "%id"
        op, name, last = step.op, SPELLINGS[step.op], step.operands[-1]
        takes, gives = self._type_of(last), self._type_of(step.result)
        values = list(map(self._read, step.operands))
        if op is Op.NOT:
            name, values = "xori", [*values, self._constant(-1, takes)]
        elif op is Op.CAST and takes != gives:
            name = "extui" if int(takes[1:]) < int(gives[1:]) else "trunci"
        elif name is None:
            return values[0]
        elif op.right is Right.AMOUNT:
            mask = self._constant(int(takes[1:]) - 1, takes)
            values[1] = self._define("amount", f"arith.andi {values[1]}, {mask} : {takes}")
        elif op.right is Right.DIVISOR:
            values[1] = self._divisor(op, takes, *values)
        converts = f" to {gives}" if len(values) == 1 and takes != gives else ""
        return self._define(step.result, f"arith.{name} {', '.join(values)} : {takes}{converts}")

    def _divisor(self, op: Op, type_: str, left: str, right: str) -> str:
        """One, where the division would be undefined."""

        def equals(value: str, number: int) -> str:
            return self._define(
                "is", f"arith.cmpi eq, {value}, {self._constant(number, type_)} : {type_}"
            )

        bad = equals(right, 0)
        if op.signed:
            both = f"{equals(left, -1 << int(type_[1:]) - 1)}, {equals(right, -1)}"
            overflows = self._define("overflows", f"arith.andi {both} : i1")
            bad = self._define("bad", f"arith.ori {bad}, {overflows} : i1")
        one = self._constant(1, type_)
        return self._define("divisor", f"arith.select {bad}, {one}, {right} : {type_}")

"""Defined modules that the generator would never make: every operation on every type, at the edges
of its range, in any graph at all. Instances may loop for ever, or reach `unreachable`."""

import random
from dataclasses import replace

from cfgcut.compiler.ir import (
    BITS,
    Block,
    Branch,
    Buffer,
    Call,
    Compute,
    Const,
    Function,
    Inlining,
    Jump,
    Load,
    Module,
    Op,
    Return,
    Role,
    Store,
    Suspend,
    Switch,
    Type,
    Unreachable,
    Variable,
    operands,
    reads,
    u32,
    with_operands,
    with_reads,
)

SCALARS = {type_: [f"{type_}.{k}" for k in range(3)] for type_ in Type}
ARRAYS = {type_: f"{type_}.många" for type_ in Type}
WORDS = SCALARS[Type.U32]


def edge_values(type_):
    if type_ is Type.F32:
        return [0, 1, -1, 7, -1000]
    top = 1 << BITS[type_]
    return sorted({0, 1, top // 2 - 1, top // 2, top - 1})


def operand(rng, type_):
    if rng.random() < 0.75:
        return rng.choice(SCALARS[type_])
    some = rng.randint(-99, 99) if type_ is Type.F32 else rng.getrandbits(BITS[type_])
    return Const(type_, rng.choice([*edge_values(type_), some]))


def from_word(name, type_, word):
    """A float is kept small, so that what is computed from it is exact."""
    if type_ is not Type.F32:
        return [Compute(name, Op.CAST, (word,))]
    return [Compute("low", Op.SAR, (word, u32(21))), Compute(name, Op.ITOF, ("low",))]


def to_word(name, type_):
    return Compute("low", Op.FTOI if type_ is Type.F32 else Op.CAST, (name,))


def instructions(rng, functions, in_kernel):
    type_ = rng.choice(list(Type))
    result, index = rng.choice(SCALARS[type_]), operand(rng, Type.U32)
    if functions and rng.random() < 0.05:
        callee = rng.choice(functions)
        results = tuple(SCALARS[each][k] for k, each in enumerate(callee.results))
        return [Call(results, callee.name, tuple(operand(rng, p.type) for p in callee.parameters))]
    if rng.random() < 0.25:
        accesses = [
            Load(result, ARRAYS[type_], index),
            Store(ARRAYS[type_], index, operand(rng, type_)),
            Load(rng.choice(WORDS), rng.choice(["in", "same"]), index),
            Load(rng.choice(WORDS), "out", index),
            Store("out", index, operand(rng, Type.U32)),
        ]
        return [rng.choice(accesses if in_kernel else accesses[:2])]
    op = rng.choice([op for op in Op if (in_kernel or op.takes) and op.effect.name == "PURE"])
    shared = rng.choice([each for each in op.types if op.result_types(each)])
    gives = rng.choice(op.result_types(shared))
    result = rng.choice(SCALARS[gives])
    if op is Op.ITOF:
        return from_word(result, gives, index)
    code = [Compute(result, op, tuple(operand(rng, each) for each in op.operand_types(shared)))]
    if gives is Type.F32:
        code += [
            Compute(result, Op.FMIN, (result, Const(gives, 4000))),
            Compute(result, Op.FMAX, (result, Const(gives, -4000))),
        ]
    return code


def terminator(rng, labels, later, suspends):
    a, b, c, d = (rng.choice(labels if rng.random() < 0.2 else later) for _ in range(4))
    choices = [
        Jump(a),
        Branch(operand(rng, Type.BOOL), a, b),
        Switch(operand(rng, Type.U32), a, ((0, b), (1, c), (0xFFFFFFFF, d))),
        Suspend(a) if suspends else Jump(a),
        Unreachable(),
    ]
    return rng.choices(choices, [6, 16, 6, 3, 1])[0]


def body(rng, size, suspends, functions, results=None):
    """A function's if it has `results`. Its parameters are the three words."""
    in_kernel = results is None
    first = [Load(name, "in", u32(k)) for k, name in enumerate(WORDS)] * in_kernel
    last = []
    for type_, names in SCALARS.items():
        for k, name in enumerate(names):
            first += [*from_word(name, type_, WORDS[k]), Store(ARRAYS[type_], u32(k), name)]
            last += [to_word(name, type_), Store("end", u32(len(last) // 2), "low")] * in_kernel
    labels = [f"b{k}" if k % 5 else f"é.{k}" for k in range(size)]
    blocks = []
    for k, label in enumerate(labels[:-1]):
        count = rng.choice([0, 1, 4, 12])
        code = [step for _ in range(count) for step in instructions(rng, functions, in_kernel)]
        ending = terminator(rng, labels, labels[k + 1 : k + 4], suspends)
        unroll = rng.choice([None, None, 0, 1, 2])
        blocks.append(Block(label, tuple(code if k else first + code), ending, unroll))
    end = Return(tuple(operand(rng, type_) for type_ in results or ()))
    variables = [Variable(name, Type.U32) for name in (*WORDS, "low")]
    variables += [Variable(name, t) for t in Type if t is not Type.U32 for name in SCALARS[t]]
    variables += [Variable(name, type_, 3) for type_, name in ARRAYS.items()]
    return Module((*blocks, Block(labels[-1], tuple(last), end)), tuple(variables))


def without_u64(module):
    """The same operations, with u32 in the place of u64."""

    def narrowed(type_):
        return Type.U32 if type_ is Type.U64 else type_

    def literals(some):
        return tuple(
            u32(each.value % (1 << 32)) if getattr(each, "type", None) is Type.U64 else each
            for each in some
        )

    def instruction(step):
        if isinstance(step, Compute) and step.op is Op.SEXT and step.result in SCALARS[Type.U64]:
            step = replace(step, op=Op.CAST)
        return with_operands(step, literals(operands(step)))

    def block(old):
        end = with_reads(old.terminator, literals(reads(old.terminator)))
        return replace(old, instructions=tuple(map(instruction, old.instructions)), terminator=end)

    def changed(old):
        variables = tuple(replace(each, type=narrowed(each.type)) for each in old.variables)
        return replace(old, blocks=tuple(map(block, old.blocks)), variables=variables)

    module = module.with_bodies(changed)
    functions = (replace(f, results=tuple(map(narrowed, f.results))) for f in module.functions)
    return replace(module, functions=tuple(functions))


def arbitrary(seed, size=12, suspends=False):
    rng = random.Random(seed)
    functions = []
    for name in ["main", "ƒ"][: rng.randrange(3)]:
        results = tuple(rng.choices(list(Type), k=rng.randrange(4)))
        inside = body(rng, 4, False, functions, results)
        functions.append(Function(name, inside, 3, results, rng.choice([None, *Inlining])))
    buffers = (
        Buffer("in", Role.INPUT, 3),
        Buffer("same", Role.UNIFORM, 2),
        Buffer("out", Role.OUTPUT, 5),
        Buffer("end", Role.OUTPUT, 3 * len(Type)),
    )
    return replace(
        body(rng, size, suspends, functions),
        buffers=buffers,
        settings=(("style", str(seed)),) if seed % 4 else (),
        functions=tuple(functions),
    )

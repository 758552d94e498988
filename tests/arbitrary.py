"""Defined modules that the generator would never make: every operation on every type, at the edges
of its range, in any graph at all. Instances may loop for ever, or reach `unreachable`."""

import random

from cfgcut.compiler.ir import (
    BITS,
    Block,
    Branch,
    Buffer,
    Compute,
    Const,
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
    u32,
)

SCALARS = {type_: [f"{type_}.{k}" for k in range(3)] for type_ in Type}
ARRAYS = {type_: f"{type_}.många" for type_ in Type}
WORDS = SCALARS[Type.U32]
COMPARISONS = [Op.EQ, Op.NE, Op.LT, Op.LE]
ON_BOOLS = [Op.COPY, Op.FREEZE, Op.CAST, Op.NOT, Op.SELECT, Op.AND, Op.OR, Op.XOR, Op.EQ, Op.NE]


def operand(rng, type_):
    if rng.random() < 0.75:
        return rng.choice(SCALARS[type_])
    bits = BITS[type_]
    return Const(type_, rng.choice([0, 1, (1 << bits) - 1, rng.getrandbits(bits)]))


def instruction(rng):
    type_ = rng.choice(list(Type))
    result, index = rng.choice(SCALARS[type_]), operand(rng, Type.U32)
    if rng.random() < 0.25:
        return rng.choice(
            [
                Load(result, ARRAYS[type_], index),
                Store(ARRAYS[type_], index, operand(rng, type_)),
                Load(rng.choice(WORDS), "in", index),
                Load(rng.choice(WORDS), "out", index),
                Store("out", index, operand(rng, Type.U32)),
            ]
        )
    op = rng.choice(ON_BOOLS if type_ is Type.BOOL else list(Op))
    if op is Op.ID:
        return Compute(rng.choice(WORDS), op)
    if op in COMPARISONS:
        result = rng.choice(SCALARS[Type.BOOL])
    types = {
        Op.CAST: [rng.choice(list(Type))],
        Op.SELECT: [Type.BOOL, type_, type_],
        **dict.fromkeys((Op.COPY, Op.FREEZE, Op.NOT), (type_,)),
    }.get(op, [type_, type_])
    return Compute(result, op, tuple(operand(rng, each) for each in types))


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


def arbitrary(seed, size=12, suspends=False):
    rng = random.Random(seed)
    first = [Load(name, "in", u32(k)) for k, name in enumerate(WORDS)]
    last = []
    for type_, names in SCALARS.items():
        for k, name in enumerate(names):
            first += [Compute(name, Op.CAST, (WORDS[k],)), Store(ARRAYS[type_], u32(k), name)]
            last += [Compute("low", Op.CAST, (name,)), Store("end", u32(len(last) // 2), "low")]
    labels = [f"b{k}" if k % 5 else f"é.{k}" for k in range(size)]
    blocks = []
    for k, label in enumerate(labels[:-1]):
        body = [instruction(rng) for _ in range(rng.choice([0, 1, 4, 12]))]
        ending = terminator(rng, labels, labels[k + 1 : k + 4], suspends)
        blocks.append(Block(label, tuple(body if k else first + body), ending))
    variables = [Variable(name, type_) for type_ in Type for name in SCALARS[type_]]
    variables += [Variable("low", Type.U32), *(Variable(n, t, 3) for t, n in ARRAYS.items())]
    return Module(
        (*blocks, Block(labels[-1], tuple(last), Return())),
        tuple(variables),
        (Buffer("in", Role.INPUT, 3), Buffer("out", Role.OUTPUT, 5), Buffer("end", Role.OUTPUT, 9)),
        (("style", str(seed)),) if seed % 4 else (),
    )

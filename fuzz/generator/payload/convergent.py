"""Adds barriers and subgroup operations to a filled kernel, where its features define them.

They go at the start of blocks, and change only the payload's words. Steering makes every instance
return whatever those hold, and no uniform branch reads them.

Shared memory is used in exchanges: each instance writes its own word, and after a barrier reads
another's. A second barrier keeps the next write from racing with that.
"""

from collections import defaultdict
from dataclasses import replace
from random import Random

from ....compiler.analysis.convergence import Uniformity
from ....compiler.ir import TRUE, Compute, Instruction, Load, Module, Op, Store, Type, Variable, u32
from ....compiler.ir.features import Convergent
from ....compiler.ir.groups import CONVERGENT, WORKGROUP
from .kernel import KernelPayload
from .values import CONDITION, HASH, TEMPORARY

_MOST_BLOCKS = 2_000
"""A larger kernel gets none, since the uniformity analysis is not linear."""
_MOST_SITES = 24
"""The most blocks that get one feature's operations. This bounds the cost of a large case, and the
exact value matters little."""
_SHARED, _ID, _LANE = "s0", "k0", "k1"
_BARRIER = Compute("", Op.BARRIER)
_SUBGROUP_OPS = [op for op in Op if op in CONVERGENT and op.takes] + [Op.BALLOT, Op.SHUFFLE] * 2


def add_convergent(module: Module, rng: Random, payload: KernelPayload) -> Module:
    """Returns the kernel with the operations of its mix's convergent features, each only in blocks
    where the uniformity analysis shows that feature to define them."""
    features = payload.mix.convergent
    if not features or module.is_coroutine or len(module.blocks) > _MOST_BLOCKS:
        return module
    uniformity, added = Uniformity(module), defaultdict[int, list[Instruction]](list)
    places = {
        Convergent.BARRIERS: uniformity.whole,
        Convergent.SUBGROUPS: uniformity.origins,
        Convergent.RECONVERGENCE: uniformity.blocks,
    }
    for feature in filter(features.__contains__, Convergent):
        share, sites = rng.choice((0.1, 0.3, 0.6)), sorted(set(places[feature]) - {0})
        for node in rng.sample(sites, min(len(sites), 1 + int(share * len(sites)), _MOST_SITES)):
            word = rng.choice(payload.words)
            if feature is Convergent.BARRIERS:
                added[node] += _exchange(rng, word) if rng.random() < 0.4 else [_BARRIER]
            else:
                added[node] += _subgroup_operation(rng, word, node in uniformity.whole)
    if not added:
        return module
    added[0] = [Compute(_ID, Op.ID)]
    blocks = (
        replace(block, instructions=(*added[k], *block.instructions))
        for k, block in enumerate(module.blocks)
    )
    variables = [Variable(_ID, Type.U32), Variable(_LANE, Type.U32)]
    if Convergent.BARRIERS in features:
        variables.append(Variable(_SHARED, Type.U32, 1, is_shared=True))
    # Subgroup operations need a workgroup that fills subgroups of up to 32.
    size = rng.choice((4, 16, 32, 64) if features == {Convergent.BARRIERS} else (32, 32, 64))
    return replace(
        module,
        blocks=tuple(blocks),
        variables=(*module.variables, *variables),
        settings=(*module.settings, (WORKGROUP, str(size))),
    )


def _exchange(rng: Random, word: str) -> list[Instruction]:
    """Returns code that passes a value to another instance through shared memory."""
    neighbour = rng.choice((HASH, u32(1), u32(rng.randrange(64))))
    return [
        Store(_SHARED, _ID, rng.choice((word, HASH))),
        _BARRIER,
        Compute(TEMPORARY, Op.ADD, (_ID, neighbour)),
        Load(TEMPORARY, _SHARED, TEMPORARY),
        _BARRIER,
        Compute(word, Op.ADD, (word, TEMPORARY)),
    ]


def _subgroup_operation(rng: Random, word: str, is_whole: bool) -> list[Instruction]:
    """Returns code that adds a subgroup operation's result to `word`. `is_whole` says that every
    lane runs it."""
    op, value = rng.choice(_SUBGROUP_OPS), rng.choice((word, HASH))
    code: list[Instruction]
    if op is Op.SHUFFLE and is_whole:
        code = [Compute(TEMPORARY, op, (value, rng.choice((HASH, u32(rng.randrange(32))))))]
    elif op is Op.SHUFFLE:  # from its own lane, if the one that it would like is not there
        code = [
            Compute(_LANE, Op.AND, (HASH, u32(rng.choice((3, 7, 31))))),
            Compute(TEMPORARY, Op.BALLOT, (TRUE,)),
            Compute(TEMPORARY, Op.SHR, (TEMPORARY, _LANE)),
            Compute(CONDITION, Op.CAST, (TEMPORARY,)),
            Compute(_LANE, Op.SELECT, (CONDITION, _LANE, _ID)),
            Compute(TEMPORARY, op, (value, _LANE)),
        ]
    elif Type.BOOL in op.types:
        # True in 1 lane of 16 for `any`, and in 15 for `all`, so that either result occurs.
        bound = {Op.ANY: 1 << 28, Op.ALL: 15 << 28}.get(op, 3 << 30)
        code = [Compute(CONDITION, Op.LT, (HASH, u32(bound)))]
        code.append(Compute(TEMPORARY if op is Op.BALLOT else CONDITION, op, (CONDITION,)))
        if op is not Op.BALLOT:
            code.append(Compute(TEMPORARY, Op.CAST, (CONDITION,)))
    else:
        code = [Compute(TEMPORARY, op, (value,))]
    return [*code, Compute(word, Op.ADD, (word, TEMPORARY))]

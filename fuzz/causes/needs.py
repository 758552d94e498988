"""Names what a module has. A reduced case has only what its failure needs.

There are three sorts of name: a trait of the program, a generator feature, and a setting such as
`scheduler=graph` or `idiom=fall-always`. Near-linear in the module.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import StrEnum

from ...compiler.analysis.edges import block_graph
from ...compiler.analysis.loops import NO_LOOP, find_loops
from ...compiler.ir import (
    NARROW,
    Branch,
    Compute,
    Module,
    Return,
    Suspend,
    Switch,
    Type,
    Unreachable,
)
from ...compiler.ir.features import Feature, needed_for
from ...compiler.ir.values import Event, EventKind
from ...compiler.recipe import IDIOMS, PREFIX, STYLE

IDIOM = "idiom="
_AMOUNTS = ("instances", "replays", "pool", "destroy-after")
"""The settings that say only how much is run, and so are no needs."""


class Trait(StrEnum):
    """Something in a module's graph or variables that a failure may need."""

    BRANCH = "branch"
    SWITCH = "switch"
    LOOP = "loop"
    NESTED_LOOPS = "nested-loops"
    IRREDUCIBLE = "irreducible"
    OUTER_CONTINUE = "outer-continue"  # a back edge from within an inner loop
    SEVERAL_EXITS = "several-exits"  # a loop is left for two places
    SWITCH_IN_LOOP = "switch-in-loop"
    SHARED_CASE = "shared-case"  # two cases of a switch lead to one block
    PARALLEL_EDGES = "parallel-edges"  # so do both edges of a branch
    SEVERAL_RETURNS = "several-returns"
    UNREACHABLE = "unreachable"
    DEAD_BLOCKS = "dead-blocks"
    SUSPEND = "suspend"
    SEVERAL_SUSPENDS = "several-suspends"
    ARRAYS = "arrays"
    WIDE = "u64"


OF_THE_PAYLOAD = frozenset({Trait.ARRAYS, Trait.WIDE})


def graph_traits(module: Module) -> frozenset[str]:
    """Returns the traits of the module's graph alone."""
    return frozenset(map(str, _traits(module))) - OF_THE_PAYLOAD


def needs_of(module: Module) -> frozenset[str]:
    """Returns the names of all that a module has: its traits, features and settings."""
    bodies = module.bodies().values()
    found = [name for body in bodies for name in (*_traits(body), *_features(body))]
    return frozenset(map(str, (*found, *_settings(module))))


def is_setting(need: str) -> bool:
    """Whether a need is a setting of the compiler or the scheduler. A spelling or an idiom only
    changes the program."""
    return "=" in need and not need.startswith((IDIOM, "spelling="))


def idioms_in(module: Module) -> list[str]:
    """Returns the module's idioms, named as needs are."""
    return [IDIOM + word for word in dict(module.settings).get(IDIOMS, "").split(",") if word]


def with_idioms(module: Module, needs: Iterable[str]) -> Module:
    """Returns the module with just these idioms, which are named as needs are."""
    words = ",".join(dict.fromkeys(need.removeprefix(IDIOM) for need in needs))
    settings = dict(module.settings) | {IDIOMS: words}
    return replace(module, settings=tuple(item for item in settings.items() if item[1]))


def _traits(body: Module) -> Iterator[Trait]:
    graph = block_graph(body.blocks)
    forest = find_loops(graph)
    rank = {node: k for k, node in enumerate(forest.order)}
    ends = Counter(type(body.blocks[node].terminator) for node in rank)
    code = (each for node in rank for each in body.blocks[node].instructions)
    suspends = ends[Suspend] + sum(type(e) is Event and e.kind is EventKind.SUSPEND for e in code)
    exits: dict[int, set[int]] = {}
    for node in rank:
        end, loop, targets = body.blocks[node].terminator, forest.innermost[node], graph[node]
        if len(set(targets)) < len(targets):
            yield Trait.SHARED_CASE if isinstance(end, Switch) else Trait.PARALLEL_EDGES
        if loop == NO_LOOP:
            continue
        if isinstance(end, Switch):
            yield Trait.SWITCH_IN_LOOP
        for target in targets:
            if loop not in (forest.innermost[target], forest.level(target)):
                exits.setdefault(loop, set()).add(target)
                if rank[target] <= rank[node]:
                    yield Trait.OUTER_CONTINUE
    facts = {
        Trait.BRANCH: ends[Branch],
        Trait.SWITCH: ends[Switch],
        Trait.SUSPEND: suspends,
        Trait.SEVERAL_SUSPENDS: suspends > 1,
        Trait.ARRAYS: any(variable.length for variable in body.variables),
        Trait.WIDE: any(variable.type is Type.U64 for variable in body.variables),
        Trait.UNREACHABLE: ends[Unreachable],
        Trait.SEVERAL_RETURNS: ends[Return] > 1,
        Trait.LOOP: forest.parent,
        Trait.NESTED_LOOPS: set(forest.parent.values()) - {NO_LOOP},
        Trait.IRREDUCIBLE: forest.side_entries,
        Trait.SEVERAL_EXITS: any(len(targets) > 1 for targets in exits.values()),
        Trait.DEAD_BLOCKS: len(rank) < len(graph),
    }
    yield from (trait for trait, holds in facts.items() if holds)


def _features(body: Module) -> Iterator[Feature]:
    code = (instruction for block in body.blocks for instruction in block.instructions)
    for op in {instruction.op for instruction in code if isinstance(instruction, Compute)}:
        yield from needed_for(op)
    facts = {
        Feature.NARROW: any(variable.type in NARROW for variable in body.variables),
        Feature.UNIFORM: any(buffer.role == "uniform" for buffer in body.buffers),
        Feature.CALLS: body.functions,
        Feature.UNROLL: any(block.unroll is not None for block in body.blocks),
    }
    yield from (feature for feature, holds in facts.items() if holds)


def _settings(module: Module) -> Iterator[str]:
    for key, value in module.settings:
        if key == IDIOMS:
            yield from idioms_in(module)
        elif value == Feature.CALLBR:
            yield Feature.CALLBR
        elif key.startswith(PREFIX) and key.count(".") > 1:
            yield f"spelling={value}"
        elif key in (f"{PREFIX}passes", f"{PREFIX}prepare"):  # the guilty one is named apart
            continue
        elif key not in (STYLE, *_AMOUNTS):
            is_amount = key == "tail" and value != "0"
            yield f"{key.removeprefix(PREFIX)}={'on' if is_amount else value}"

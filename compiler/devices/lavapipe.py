"""The limits of Mesa's software driver. Past them it computes wrong results, and says nothing."""

from ..ast import translate, tree
from ..ir import Module, Return, Unreachable
from ..ir.calls import callees

NAME = "llvmpipe"
"""What the driver calls its adapter."""

ITERATIONS = 65_535
"""The driver ends every loop once a vector of lanes has made this many iterations in all."""
FUEL = ITERATIONS // 16
"""The fuel of each thread. It is far below the driver's limit, which a whole vector's threads
share."""

NESTING = 76
"""It ignores conditions that are nested over 80 deep, and a kernel's entry adds a few."""


def predicated_depth(module: Module) -> int:
    """Returns a bound on a structured module's nesting, once calls are inlined and early exits are
    gone."""
    depths: dict[str, int] = {}
    for name, body in module.bodies().items():
        inner = max((1 + depths[callee] for callee in callees(body)), default=0)
        depths[name] = _predicated(translate(body, verified=True)) + inner
    return depths[""]


def _predicated(body: tree.Body) -> int:
    """Returns the nesting as Mesa counts it: all that follows an early exit is under
    a condition."""
    deepest = now = 0
    opened: list[tuple[int, int]] = []
    exits = 0
    for event in tree.walk(body):
        match event:
            case tree.If() | tree.Switch() | tree.Arm() | tree.Loop():
                opened.append((now, exits))
                now += 1
            case tree.Else():
                now = opened[-1][0] + 1
            case tree.End(of):
                now, exits_before = opened.pop()
                if exits > exits_before and not isinstance(of, tree.Arm):
                    now += 1
            case Return() | Unreachable() | tree.Break() | tree.Continue():
                exits += 1
        deepest = max(deepest, now)
    return deepest

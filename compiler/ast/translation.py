"""Reads a structured module into a tree.

A merge that nothing reaches is left out, with the dead blocks. Neither arm of such an `if` falls
out, so the larger is written after it: a run of early exits stays flat. Cost: linear.
"""

from .. import ir
from ..analysis.edges import reachable
from ..analysis.recursion import Call, evaluate
from ..errors import InvalidModule
from ..oracle.verifier import verify
from ..passes import STANDARD, Passes
from .tree import Arm, Body, Break, Continue, If, Loop, Statement, StraightLine, Suspend, Switch


def translate(module: ir.Module, verified: bool = False, passes: Passes = STANDARD) -> Body:
    """Returns the tree of a kernel, or of a function's body.

    Raises `InvalidModule` unless it is structured. A caller that knows it to be passes `verified`.
    """
    if not verified and (violations := verify(module).violations):
        raise InvalidModule(f"it is not structured: {violations[0]}")
    return evaluate(passes[Translator](module).body(module.entry, None, None))


class Translator:
    """The pass that reads one structured body into a tree."""

    def __init__(self, module: ir.Module) -> None:
        self.blocks = module.by_label()
        self.reached = reachable(module.blocks)
        self.sizes = self._sizes(module)

    def _sizes(self, module: ir.Module) -> dict[str, int]:
        """Returns how many blocks are written from each one to the end of the body that
        it is in."""
        ends = [block.terminator for block in module.blocks]
        roles = {ir.merge_of(end) for end in ends}
        roles |= {end.target for end in ends if isinstance(end, ir.Loop)}
        order, holder = [module.entry], {}
        for label in order:
            end = self.blocks[label].terminator
            parts = {to for to in ir.successors(end) if to not in roles or isinstance(end, ir.Loop)}
            for part in (*parts, ir.merge_of(end)):
                if part is not None:
                    holder[part] = label
                    order.append(part)
        sizes = dict.fromkeys(order, 1)
        for label in reversed(order[1:]):
            sizes[holder[label]] += sizes[label]
        return sizes

    def body(self, label: str | None, stop: str | None, loop: ir.Loop | None) -> Call[Body]:
        """Translates from `label` until control falls to `stop` or leaves. `loop` is the nearest
        loop around it."""
        statements: list[Statement] = []
        while label != stop and label in self.reached:
            block = self.blocks[label]
            statements.append(StraightLine(label, block.instructions))
            end = block.terminator
            label = ir.merge_of(end)
            match end:
                case ir.Jump(target):
                    label = target
                case ir.Suspend(target, hint):
                    statements.append(Suspend(hint))
                    label = target
                case ir.Loop(target):
                    repeated = yield self.body(target, None, end)
                    statements.append(Loop(repeated, self.blocks[target].unroll))
                case ir.Break():
                    statements.append(Break())
                case ir.Continue():
                    statements.append(Continue())
                case ir.Branch(merge=None):
                    assert loop is not None
                    label = _boundary(end, loop, statements)
                case ir.Branch(condition, then, otherwise, merge):
                    if then == otherwise != merge:
                        statements.append(If(condition, (), ()))
                        statements += yield self.body(then, merge, loop)
                        continue
                    if merge not in self.reached:
                        label = max(otherwise, then, key=self.sizes.__getitem__)
                    first = yield self.body(then, label, loop)
                    second = yield self.body(otherwise, label, loop)
                    statements.append(If(condition, first, second))
                case ir.Switch(selector, default, cases, merge):
                    values: dict[str, list[int]] = {}
                    for value, target in cases:
                        values.setdefault(target, []).append(value)
                    arms = []
                    for target, shared in (values | {default: values.get(default, [])}).items():
                        inner = yield self.body(target, merge, loop)
                        arms.append(Arm(tuple(shared), target == default, inner))
                    statements.append(Switch(selector, tuple(arms)))
                case ir.Return() | ir.Unreachable():
                    statements.append(end)
        return self.sequence(statements)

    def sequence(self, statements: list[Statement]) -> Body:
        """Makes a body of its statements, as they are. No block may be copied, since instances that
        ran different copies would not run it together."""
        return tuple(statements)


def _boundary(branch: ir.Branch, loop: ir.Loop, statements: list[Statement]) -> str | None:
    """Writes a conditional break or continue. Returns the successor that is neither, if there is
    one."""
    exits: dict[str, Body] = {loop.target: (Continue(),), loop.merge: (Break(),)}
    targets = (branch.then, branch.otherwise)
    statements.append(If(branch.condition, *(exits.get(target, ()) for target in targets)))
    return next((target for target in targets if target not in exits), None)

"""Finds which values a block may use, during a walk down the dominator tree.

An input may already use a value where its definition does not dominate, and that may be the very
bug. Such values count as available everywhere, so that no repair cures them.
"""

from collections.abc import Container, Iterator

from .dialect import Dialect
from .model import MISSING, Block, Function, cached


class DefUse:
    """The values that a block uses from outside itself and those that it defines."""

    __slots__ = ("inputs", "phis", "results")

    def __init__(self, block: Block) -> None:
        results: dict[str, None] = {}
        inputs: list[object] = []
        phis = 0
        for statement in block.statements:
            if statement.sources is None:
                inputs += [o for o in statement.operands if o not in results]
            else:
                phis += 1
            if statement.result:
                results[statement.result] = None
        last = block.exit.ids() + (block.exit.action.ids() if block.exit.action else [])
        inputs += [o for o in last if o not in results]
        self.inputs = tuple([o for o in inputs if isinstance(o, str)])  # apart from the phis'
        self.results = tuple(results)  # apart from the action's
        self.phis = phis


@cached
def def_use(block: Block) -> DefUse:
    return DefUse(block)


class AvailableValues:
    """The values that are available so far: the walk has passed their dominating definitions.

    `local` has each value that needs a definition. Any other is a constant or a global. `old` is
    the function before the edit.
    """

    def __init__(
        self, dialect: Dialect, function: Function, local: Container[str], old: Function | None
    ) -> None:
        self._dialect, self._function = dialect, function
        self._local, self._old = local, old
        self.found_undominated = False
        self._tree = function.dominators()
        self.defining_block = {s.result: function.entry for s in function.parameters if s.result}
        self._calls: set[str] = set()  # the results that exist only beyond their exit's first edge

    def labels(self) -> Iterator[str]:
        """Yields the blocks in the order of the walk, with unreachable ones last."""
        yield from self._tree.preorder
        if len(self._tree.preorder) < len(self._function.blocks):
            yield from (label for label in self._function.blocks if label not in self._tree)

    def leave(self, label: str, block: Block) -> None:
        """Records the values that a block defines, once the walk has passed it."""
        self.defining_block.update(dict.fromkeys(def_use(block).results, label))
        if (action := block.exit.action) and action.result:
            self.defining_block[action.result] = label
            if self._dialect.call(action):
                self._calls.add(action.result)

    def is_available(self, value: str, label: str, onward: str | None = None) -> bool:
        """Whether block `label` may use a value.

        For a phi's operand, `label` is the source of the edge and `onward` its target.
        """
        defining_block = self.defining_block.get(value)
        if defining_block is None:
            return (value != MISSING and value not in self._local) or self._was_undominated(value)
        tree = self._tree
        if value in self._calls and label in tree:
            # An invoke's result exists only where its normal edge dominates.
            normal = self._function.graph()[defining_block][0]
            entering = [
                s for s in self._function.sources()[normal] if not tree.dominates(normal, s)
            ]
            is_beyond = entering == [defining_block] and tree.dominates(normal, label)
            return (
                is_beyond
                or (label, onward) == (defining_block, normal)
                or self._was_undominated(value)
            )
        return (
            tree.dominates(defining_block, label)
            or label not in tree
            or self._was_undominated(value)
        )

    def _was_undominated(self, value: str) -> bool:
        """Whether the function already used this value out of its scope before the edit."""
        if self._old is None or value not in self._function.definitions():
            return False
        was_undominated = value in undominated_values(self._old, self._dialect)
        if was_undominated:
            self.found_undominated = True
        return was_undominated


@cached
def undominated_values(function: Function, dialect: Dialect) -> frozenset[str]:
    """Returns the values that have a use which their definition does not dominate."""
    scope = AvailableValues(dialect, function, function.definitions(), None)
    found: list[str] = []
    for label in scope.labels():
        block = function.blocks[label]
        found += [value for value in def_use(block).inputs if not scope.is_available(value, label)]
        scope.leave(label, block)
    for label, block in function.blocks.items():
        if not def_use(block).phis:
            continue
        for phi in block.statements:
            found += [
                v
                for source, v in phi.incoming().items()
                if not scope.is_available(v, source, label)
            ]
    return frozenset(found) - {MISSING}

"""Which values a block may use, as a walk down the dominator tree finds them."""

from collections.abc import Container, Iterator

from .dialect import Dialect
from .model import MISSING, Block, Function, cached


class Flow:
    """What a block takes and gives."""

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
def flow(block: Block) -> Flow:
    return Flow(block)


class Scope:
    """A value is available once the walk has passed its definition, where that dominates."""

    def __init__(
        self, dialect: Dialect, function: Function, local: Container[str], old: Function | None
    ) -> None:
        """`local` has each value that needs a definition. What `old` misused is excused."""
        self._dialect, self._function = dialect, function
        self._local, self._old = local, old
        self.has_excused = False
        self._tree = function.dominators()
        self.home = {s.result: function.entry for s in function.parameters if s.result}
        self._calls: set[str] = set()  # the results that exist only beyond their exit's first edge

    def labels(self) -> Iterator[str]:
        """Dead blocks come last."""
        yield from self._tree.preorder
        if len(self._tree.preorder) < len(self._function.blocks):
            yield from (label for label in self._function.blocks if label not in self._tree)

    def leave(self, label: str, block: Block) -> None:
        self.home.update(dict.fromkeys(flow(block).results, label))
        if (action := block.exit.action) and action.result:
            self.home[action.result] = label
            if self._dialect.call(action):
                self._calls.add(action.result)

    def has(self, value: str, label: str, onward: str | None = None) -> bool:
        """Whether block `label` may use the value. For a phi, `label` is the edge's source and
        `onward` its target."""
        home = self.home.get(value)
        if home is None:
            return (value != MISSING and value not in self._local) or self._excuses(value)
        tree = self._tree
        if value in self._calls and label in tree:
            normal = self._function.graph()[home][0]
            entering = [
                s for s in self._function.sources()[normal] if not tree.dominates(normal, s)
            ]
            is_beyond = entering == [home] and tree.dominates(normal, label)
            return is_beyond or (label, onward) == (home, normal) or self._excuses(value)
        return tree.dominates(home, label) or label not in tree or self._excuses(value)

    def _excuses(self, value: str) -> bool:
        """Whether the function already used this value out of its scope before the edit."""
        if self._old is None or value not in self._function.definitions():
            return False
        is_excused = value in misused(self._old, self._dialect)
        self.has_excused |= is_excused
        return is_excused


@cached
def misused(function: Function, dialect: Dialect) -> frozenset[str]:
    """The values with a use that they do not dominate. That may be the very bug, so it stays."""
    scope = Scope(dialect, function, function.definitions(), None)
    found: list[str] = []
    for label in scope.labels():
        block = function.blocks[label]
        found += [value for value in flow(block).inputs if not scope.has(value, label)]
        scope.leave(label, block)
    for label, block in function.blocks.items():
        for phi in block.statements if flow(block).phis else ():
            found += [v for source, v in phi.incoming().items() if not scope.has(v, source, label)]
    return frozenset(found) - {MISSING}

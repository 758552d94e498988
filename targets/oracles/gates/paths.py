"""The path oracle: a restructured graph has exactly the paths of the graph that it was made from.

No branch of the input has a condition here, so any edge may be taken. The added nodes decide by
their own variables alone. So the oracle tries every edge in every state of those variables, and
needs no test input.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from ....base.errors import Trouble
from ....base.graph import predecessors
from ...verdict import PASSED, Kind, Verdict, failure

Graph: TypeAlias = Mapping[str, Sequence[str]]
"""The successors of each block. The first block is the entry."""

_MOST_STATES = 1_000_000
"""A few seconds' work. Dead variables are forgotten, so a graph has about as many states as edges,
unless many flags are live at once."""


@dataclass(frozen=True, slots=True)
class Node:
    """A node of a restructured graph: one of the input's blocks, or one that was added."""

    successors: Sequence[str] = ()
    """For one of the input's blocks, in the input's order. A block with none may be given one,
    which must lead to an added node with none."""
    merge: str | None = None
    """Declares a construct. With one successor it is a loop, which starts at that successor. With
    more, it is an `if` or a `switch`."""
    sets: Mapping[str, int] = field(default_factory=dict)
    """The constants that it assigns to variables."""
    tests: str | None = None
    """For an added node with several successors: the variable that chooses."""
    cases: Mapping[int, str] = field(default_factory=dict)
    """The successor for each value of that variable. Any other value is an error."""
    copy_of: str | None = None
    """The input's block that it stands for, if it has another name."""


_State: TypeAlias = tuple[str, tuple[tuple[str, int], ...]]
"""A node that is about to be entered, and the variables that are live there."""


class _Astray(Exception):
    """A walk over added nodes cannot go on."""

    def __init__(self, kind: Kind, symptom: str, what: str) -> None:
        self.kind, self.symptom, self.what = kind, symptom, what


_OTHER_PATH = "the output takes another path"


def origin(label: str, nodes: Mapping[str, Node], graph: Graph) -> str | None:
    """Returns the input's block that a node stands for, or None if it was added."""
    return nodes[label].copy_of or (label if label in graph else None)


def check_paths(graph: Graph, nodes: Mapping[str, Node]) -> Verdict:
    """Returns a failure with a shortest path on which the two graphs part, if there is one."""
    live = _live_variables(nodes)
    came_from: dict[_State, _State | None] = {}
    # Each item is an edge of the output, and the block to which the input's edge leads.
    work: deque[tuple[_State | None, str, dict[str, int], str | None]]
    work = deque([(None, next(iter(nodes)), {}, next(iter(graph)))])
    while work:
        source, label, values, wanted = work.popleft()
        try:
            arrived = _next_block(label, values, nodes, graph)
            block = origin(arrived, nodes, graph) if arrived else None
            if block != wanted:
                raise _Astray(Kind.WRONG_RESULT, _OTHER_PATH, f"goes to {block or 'the end'}")
        except _Astray as astray:
            path = [origin(each, nodes, graph) or each for each in _path_to(source, came_from)]
            where = f"after {' '.join(path)}" if path else "at the start"
            detail = f"{where}, the input goes to {wanted or 'the end'}; the output {astray.what}"
            return failure(astray.kind, astray.symptom, detail, path[-1] if path else None)
        if arrived is None or block is None:
            continue
        state = arrived, tuple(sorted(item for item in values.items() if item[0] in live[arrived]))
        if state in came_from:
            continue
        if len(came_from) == _MOST_STATES:
            raise Trouble(
                f"the path oracle gives up after {_MOST_STATES:,} states of the variables"
            )
        came_from[state] = source
        node = nodes[arrived]
        targets: Sequence[str | None] = graph[block] or (None,)
        for successor, target in zip(node.successors, targets, strict=False):
            work.append((state, successor, {**values, **node.sets}, target))
    return PASSED


def _next_block(
    label: str, values: dict[str, int], nodes: Mapping[str, Node], graph: Graph
) -> str | None:
    """Runs added nodes, which update `values`. Returns the first other node, or None at the end."""
    seen = set()
    while origin(label, nodes, graph) is None:
        node, state = nodes[label], (label, frozenset(values.items()))
        if state in seen:
            raise _Astray(Kind.WRONG_RESULT, _OTHER_PATH, f"circles for ever through {label}")
        seen.add(state)
        values.update(node.sets)
        if not node.successors:
            return None
        if node.tests is None:
            label = node.successors[0]
        elif node.tests not in values:
            what = f"tests {node.tests} in {label}, and nothing has set it"
            raise _Astray(Kind.UNDEFINED_VALUE, "the output tests an unset variable", what)
        elif values[node.tests] not in node.cases:
            what = f"has no case in {label} for {node.tests} = {values[node.tests]}"
            raise _Astray(Kind.WRONG_RESULT, _OTHER_PATH, what)
        else:
            label = node.cases[values[node.tests]]
    return label


def _path_to(state: _State | None, came_from: Mapping[_State, _State | None]) -> list[str]:
    path = []
    while state is not None:
        path.append(state[0])
        state = came_from[state]
    return path[::-1]


def _live_variables(nodes: Mapping[str, Node]) -> dict[str, set[str]]:
    """Returns, for each node, the variables that may be tested from there before they are set."""
    sources = predecessors({label: node.successors for label, node in nodes.items()})
    live: dict[str, set[str]] = {label: set() for label in nodes}
    work = [(label, node.tests) for label, node in nodes.items() if node.tests is not None]
    while work:
        label, variable = work.pop()
        if variable not in live[label] and variable not in nodes[label].sets:
            live[label].add(variable)
            work += [(source, variable) for source in sources[label]]
    return live

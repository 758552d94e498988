"""The strict verifier of structured control flow. It shares no code with the passes.

The rules:

- unique merge: no block is the merge of two constructs, or both a merge and a loop's start;
- single entry: any other block is entered by one block alone, so no arm is re-entered, no case
  falls through, and every cycle is a declared loop;
- nesting: a plain edge may leave only the innermost if or switch, by its merge; a merge is entered
  only from inside its construct; a block outside every construct's reach has no way out;
- break: it names the merge of the nearest loop or switch;
- continue: it names the start of the nearest loop;
- raw branch: a branch with no merge must be a loop-boundary conditional, one of whose edges is
  itself a legal continue or a legal break from the loop. An indexed branch needs a merge;
- reducible: no cycle has two entries. The rules above imply it; it is counted on its own.

It reads the module as a parser would, claiming each block for the construct that reaches it first.
Cost: linear.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ..ir import Block, Branch, Break, Continue, Loop, Module, Switch, merge_of, place, successors

_MOST_SHOWN = 10
"""How many violations are printed. The later ones mostly follow from the first."""


class Rule(StrEnum):
    UNIQUE_MERGE = "unique merge"
    SINGLE_ENTRY = "single entry"
    NESTING = "nesting"
    BREAK = "break target"
    CONTINUE = "continue target"
    RAW_BRANCH = "raw branch"
    REDUCIBLE = "reducible"
    DOMINANCE = "dominance"  # of a definition over its uses, in the formats that are in SSA form


@dataclass(frozen=True, slots=True)
class Violation:
    """One place where a module breaks a rule."""

    rule: Rule
    label: str
    cause: str

    def __str__(self) -> str:
        return f"block {self.label}: {self.cause} ({self.rule})"


@dataclass(frozen=True, slots=True)
class Verification:
    """What the verifier found. A module is structured if there are no violations."""

    violations: tuple[Violation, ...] = ()
    iteration_limit: int = 0
    """The functions on which a restructurer ran out of steps. Only it can know of any."""
    boundary_conditionals: int = 0
    """The branches with no merge that are legal, because one edge is a break or a continue."""

    @property
    def counters(self) -> dict[str, int]:
        """The four counts that are all zero on success."""
        rules = Counter(violation.rule for violation in self.violations)
        return {
            "irreducible": rules.pop(Rule.REDUCIBLE, 0),
            "unstructured": rules.pop(Rule.RAW_BRANCH, 0),
            "invalid_construct": rules.total(),
            "iteration_limit": self.iteration_limit,
        }

    def __str__(self) -> str:
        counts = {**self.counters, "legal loop-boundary conditionals": self.boundary_conditionals}
        summary = ", ".join(f"{name.replace('_', ' ')}: {n}" for name, n in counts.items())
        return "\n".join([summary, *map(str, self.violations[:_MOST_SHOWN])])


def verify(module: Module) -> Verification:
    """Checks the kernel and every function against the rules, and returns all that break one."""
    violations: list[Violation] = []
    boundary_conditionals = 0
    for name, body in module.bodies().items():
        reader = _Reader(body)
        found = list(reader.violations())
        if any(violation.rule is not Rule.RAW_BRANCH for violation in found):
            graph = {block.label: successors(block.terminator) for block in body.blocks}
            found += cycles_with_two_entries(graph)
        violations += (replace(each, label=place(name, each.label)) for each in found)
        boundary_conditionals += reader.boundary_conditionals
    return Verification(tuple(violations), boundary_conditionals=boundary_conditionals)


def is_structured(module: Module) -> bool:
    """Returns whether `verify` would find nothing. It stops at the first violation."""
    return not any(next(_Reader(body).violations(), None) for body in module.bodies().values())


def declared_loops(body: Module) -> dict[str, str | None]:
    """Returns, for each block of a structured body, the start of the nearest loop that it is
    written in."""
    reader = _Reader(body)
    list(reader.violations())
    return {label: context.continue_ for label, context in reader.claimed.items()}


@dataclass(frozen=True, slots=True)
class _Context:
    """Where each kind of exit may go from a block. None means that it is not allowed there."""

    fall: str | None = None
    """The merge of the innermost construct, if that is an if or a switch."""
    break_: str | None = None
    continue_: str | None = None
    loop_break: str | None = None
    """The merge of the nearest loop, unless a switch is nearer."""


class _Reader:
    """Reads one body from its entry, and gives each block the context of its construct."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.roles: dict[str, str] = {}
        self.claimed: dict[str, _Context] = {}
        self.work: list[tuple[str, _Context]] = []
        self.boundary_conditionals = 0

    def violations(self) -> Iterator[Violation]:
        module, blocks = self.module, self.module.by_label()
        for block in module.blocks:
            yield from self._declare_roles(block)
        if module.entry in self.roles:
            cause = f"the entry is {self.roles[module.entry]}"
            yield Violation(Rule.NESTING, module.entry, cause)
        self._claim(module.entry, _Context())
        while self.work:
            label, context = self.work.pop()
            yield from self._read(blocks[label], context)
        for block in module.blocks:
            if block.label not in self.claimed and successors(block.terminator):
                is_raw = isinstance(block.terminator, Branch | Switch)
                is_raw = is_raw and merge_of(block.terminator) is None
                rule = Rule.RAW_BRANCH if is_raw else Rule.NESTING
                yield Violation(rule, block.label, "it is in no construct, yet it has a way out")

    def _declare_roles(self, block: Block) -> Iterator[Violation]:
        """Notes the blocks that this one declares as its merge or its loop's start."""
        terminator = block.terminator
        start = terminator.target if isinstance(terminator, Loop) else None
        for label, role in ((merge_of(terminator), "the merge"), (start, "the loop start")):
            if label in self.roles:
                cause = f"{role} {label} is already {self.roles[label]}"
                yield Violation(Rule.UNIQUE_MERGE, block.label, cause)
            elif label is not None:
                self.roles[label] = f"{role} of {block.label}"

    def _read(self, block: Block, here: _Context) -> Iterator[Violation]:
        """Checks a block's terminator, and claims the blocks that it leads to."""
        terminator, label = block.terminator, block.label
        targets = list(dict.fromkeys(successors(terminator)))
        if (merge := merge_of(terminator)) is not None:
            self._claim(merge, here)
        match terminator:
            case Loop(start, merge):
                self._claim(start, _Context(None, merge, start, merge))
                return
            case Break(target):
                if target != here.break_:
                    cause = f"{target} is not the merge of the nearest loop or switch"
                    yield Violation(Rule.BREAK, label, cause)
                return
            case Continue(target):
                if target != here.continue_:
                    cause = f"{target} is not the start of the nearest loop"
                    yield Violation(Rule.CONTINUE, label, cause)
                return
            case Branch(merge=str(merge)):
                here = _Context(merge, here.break_, here.continue_, here.loop_break)
            case Switch(merge=str(merge)):
                here = _Context(merge, merge, here.continue_, None)
            case Branch() if here.continue_ in targets or here.loop_break in targets:
                self.boundary_conditionals += 1
                targets = [
                    successor
                    for successor in targets
                    if successor not in (here.continue_, here.loop_break)
                ]
            case Branch():
                yield Violation(Rule.RAW_BRANCH, label, "a conditional has no merge")
            case Switch():
                yield Violation(Rule.RAW_BRANCH, label, "an indexed branch has no merge")
        for successor in targets:
            if successor == here.fall:
                continue
            if successor in self.roles:
                yield Violation(
                    Rule.NESTING, label, f"it goes to {successor}, {self.roles[successor]}"
                )
            elif not self._claim(successor, here):
                yield Violation(Rule.SINGLE_ENTRY, label, f"{successor} is entered a second time")

    def _claim(self, label: str, context: _Context) -> bool:
        """Queues a block to be read in a context. Returns False if it was claimed before."""
        if label in self.claimed:
            return False
        self.claimed[label] = context
        self.work.append((label, context))
        return True


def cycles_with_two_entries(edges: Mapping[str, Sequence[str]]) -> Iterator[Violation]:
    """Reports the cycles that remain once every edge to a dominator is taken out. The first
    block is the entry.

    A structured module has none, so networkx, which is slow to import, is needed only after a
    failure.
    """
    import networkx as nx

    entry = next(iter(edges))
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_node(entry)
    graph.add_edges_from((label, to) for label, targets in edges.items() for to in targets)
    tree: nx.DiGraph[str] = nx.DiGraph()
    tree.add_node(entry)
    dominators = nx.immediate_dominators(graph, entry)
    tree.add_edges_from((above, node) for node, above in dominators.items() if above != node)
    # A node dominates another if it is no later in the tree's preorder, and no earlier in its
    # postorder.
    first = {node: k for k, node in enumerate(nx.dfs_preorder_nodes(tree, entry))}
    last = {node: k for k, node in enumerate(nx.dfs_postorder_nodes(tree, entry))}
    forward: nx.DiGraph[str] = nx.DiGraph(
        (source, to)
        for source, to in graph.edges
        if source in first and not (first[to] <= first[source] and last[to] >= last[source])
    )
    cycles = [min(part) for part in nx.strongly_connected_components(forward) if len(part) > 1]
    for label in sorted(cycles):
        yield Violation(Rule.REDUCIBLE, label, "its cycle has more than one entry")

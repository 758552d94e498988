"""A target for a restructurer that has a Python API, and deals only in graphs."""

import json
from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...base.control_flow import Ending
from ...base.errors import UserError
from ...base.graph import reachable
from ...compiler.ir import Module, Names, place, successors
from ...reducer import outline
from ..chain.definition import PLAIN_PROFILES
from ..oracles.gates.files import gates_named
from ..oracles.gates.nesting import verify_nesting
from ..oracles.gates.paths import Graph, Node, check_paths, origin
from ..oracles.gates.promises import CLONED_PAYLOAD, SECOND_PASS, Breach, Gate, structure_breach
from ..oracles.gates.shape import check_fixed_point, check_growth
from ..target import Target, TargetSpec
from ..verdict import PASSED, Check, Kind, Verdict, failure, invalid


class GraphRestructurer(Target):
    """A subclass defines `restructure` and `version`, and gets the gates and the path oracle.

    An exception in `restructure` is a crash of the compiler.
    """

    gates: Sequence[str] = (Gate.STRUCTURE, Gate.PAYLOAD, Gate.GROWTH)
    """The gates that the output must pass. Leave out `structure` if it declares no merges."""
    takes_switches = True
    """If False, a block with more than two successors is given as a chain of two-way blocks."""
    profiles = PLAIN_PROFILES

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        self._gates = gates_named(self.gates)
        self.checks = (Check.COMPILED, Check.VALIDATED, Check.RAN)
        if self._gates:
            self.checks += (Check.STRUCTURE,)

    @abstractmethod
    def restructure(self, graph: dict[str, tuple[str, ...]]) -> Mapping[str, Node]:
        """Returns the restructured graph, with its entry first.

        `graph` has the successors of each block. The first block is the entry, which no edge leads
        to and which reaches every other. No block has the same successor twice.
        """

    def precondition(self, graph: dict[str, tuple[str, ...]]) -> str | None:
        """Says why the restructurer need not take this graph, if it need not."""
        return None

    def graphs(self, module: Module) -> list[dict[str, tuple[str, ...]]]:
        """Returns what `restructure` is given: the graph of each function, and of the kernel."""
        graphs = [_graph_of(body) for body in module.bodies().values()]
        return graphs if self.takes_switches else [_two_way(graph) for graph in graphs]

    def check(self, module: Module) -> Verdict:
        graphs = self.graphs(module)
        for graph in graphs:
            if cause := self.precondition(graph):
                return invalid(cause)
        for name, graph in zip(module.bodies(), graphs, strict=True):
            verdict = self._check_graph(graph)
            if verdict.failed:
                where = place(name, verdict.place or "")
                return replace(verdict, place=where if where in module.by_place() else None)
        return PASSED

    def recipe(self, module: Module) -> dict[str, str]:
        return {}

    def input_text(self, module: Module) -> str:
        return json.dumps(self.graphs(module))

    def _restructured(self, graph: dict[str, tuple[str, ...]]) -> dict[str, Node]:
        with self.compiling():
            nodes = self.restructure(dict(graph))
        if not isinstance(nodes, Mapping) or not all(isinstance(n, Node) for n in nodes.values()):
            raise UserError(
                f"{self.spec.name}: restructure() must return a dict from names to "
                "cfgcut.targets.Node"
            )
        return dict(nodes)

    def _check_graph(self, graph: dict[str, tuple[str, ...]]) -> Verdict:
        nodes = self._restructured(graph)
        if malformed := _malformed(graph, nodes):
            return malformed
        for gate in self._gates:
            if breach := self._try(gate, graph, nodes):
                return breach.verdict(place=breach.label)
        return check_paths(graph, nodes)

    def _try(self, gate: Gate, graph: Graph, nodes: dict[str, Node]) -> Breach | None:
        after = _outline(nodes, graph)
        if gate is Gate.STRUCTURE:
            opcodes = {label: _opcode(node) for label, node in nodes.items()}
            return structure_breach(verify_nesting(after, opcodes))
        if gate is Gate.GROWTH:
            before = {label: Node(targets) for label, targets in graph.items()}
            return check_growth((_outline(before, graph),), (after,))
        if gate is Gate.PAYLOAD:  # a lost block is a wrong path
            copies = Counter(origin(label, nodes, graph) for label in nodes)
            cloned = [block for block in graph if copies[block] > 1]
            if not cloned:
                return None
            detail = f"the output has {copies[cloned[0]]} copies of {cloned[0]}"
            return Breach(gate, CLONED_PAYLOAD, detail, cloned[0])
        return self._second_pass(nodes)

    def _second_pass(self, nodes: dict[str, Node]) -> Breach | None:
        """Restructures the output's edges again, which must add nothing but empty nodes.

        A plain graph has no merges, so those are not compared.
        """
        plain = _normal({label: node.successors for label, node in nodes.items()})
        again = self._restructured(plain)
        if malformed := _malformed(plain, again):
            return Breach(Gate.FIXED_POINT, SECOND_PASS, f"the second pass: {malformed.detail}")
        first = _outline({label: Node(targets) for label, targets in plain.items()}, plain)
        second = _outline({label: replace(n, merge=None) for label, n in again.items()}, plain)
        return check_fixed_point((first,), (second,))


def _graph_of(body: Module) -> dict[str, tuple[str, ...]]:
    return _normal({block.label: successors(block.terminator) for block in body.blocks})


def _normal(graph: Graph) -> dict[str, tuple[str, ...]]:
    """Returns a graph with no dead block, no parallel edge, and no edge to its entry."""
    live, entry = reachable(graph), next(iter(graph))
    normal = {label: tuple(dict.fromkeys(graph[label])) for label in graph if label in live}
    if any(entry in targets for targets in normal.values()):
        return {Names(graph).fresh("start"): (entry,), **normal}
    return normal


def _two_way(graph: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Returns a graph in which each block of a switch's chain leads to one case, or to the next."""
    names = Names(graph)
    chained: dict[str, tuple[str, ...]] = {}
    for switch, targets in graph.items():
        label = switch
        while len(targets) > 2:
            following = names.fresh(switch)
            chained[label] = (targets[0], following)
            label, targets = following, targets[1:]
        chained[label] = targets
    return chained


def _malformed(graph: Graph, nodes: Mapping[str, Node]) -> Verdict | None:
    """Returns a failure if the nodes do not make a graph that has a meaning."""
    if not nodes:
        return failure(Kind.INVALID_OUTPUT, "the output is empty", "it has no node")
    for label, node in nodes.items():
        if cause := _fault_of(node, origin(label, nodes, graph), graph, nodes):
            return failure(Kind.INVALID_OUTPUT, f"a node {cause}", f"{label} {cause}: {node}")
    return None


def _fault_of(node: Node, block: str | None, graph: Graph, nodes: Mapping[str, Node]) -> str | None:
    named = [*node.successors, node.merge] if node.merge is not None else node.successors
    if any(label not in nodes for label in named):
        return "names one that does not exist"
    if node.merge is not None and not node.successors:
        return "has a merge, but no successor"
    if block is None:
        if node.tests is None and len(node.successors) > 1:
            return "that was added has several successors, and tests no variable"
        if not set(node.cases.values()) <= set(node.successors):
            return "has a case that is not among its successors"
        return None
    if block not in graph:
        return "is a copy of no block of the input"
    if node.tests is not None:
        return "that stands for a block of the input tests a variable"
    if len(node.successors) not in (len(graph[block]), len(graph[block]) or 1):
        return "has another number of successors than its block of the input"
    return None


def _opcode(node: Node) -> str:
    """Returns the terminator that XIR would have for a node."""
    if node.merge is None:
        return "branch"
    return {1: "simple_loop", 2: "if"}.get(len(node.successors), "switch")


def _outline(nodes: Mapping[str, Node], graph: Graph) -> outline.Function:
    """Returns the nodes as blocks. Each of the input's counts as one instruction, as does each
    assignment."""
    blocks = []
    for label, node in nodes.items():
        statements = len(node.sets) + (1 if origin(label, nodes, graph) else 0)
        ending, targets = Ending.plain(len(node.successors)), tuple(node.successors)
        blocks.append(
            outline.Block(label, ending, targets, statements=statements, merge=node.merge)
        )
    return outline.Function("graph", tuple(blocks))

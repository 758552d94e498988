"""Checks a certificate against its module, sharing no analysis with distill.

Distill solves forward summaries over the graph of scopes. The checker works out each fact from
its definition, as a question about paths in the unsplit graph, with one routine that floods sets
of atoms along edges. Every set must be exact, so one that is merely safe is refused too.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ...base.graph import predecessors
from ..analysis.bits import members
from ..ir import Call, Compute, Const, Load, Module, Store, Suspend, operand_of, results, successors
from .certificate import AtomSet, BadCertificate, Certificate, Scope

_Edges = Mapping[str, Iterable[str]]


def check_certificate(module: Module, certificate: Certificate) -> None:
    """Raises `BadCertificate` at the first claim that is not exactly true."""
    _Checker(module, certificate).run()


def _flood(
    sources: Mapping[str, AtomSet], edges: _Edges, stops: Mapping[str, AtomSet] | None = None
) -> defaultdict[str, AtomSet]:
    """Spreads sets of atoms from some blocks along the edges, and returns the set that reaches each
    block.

    An atom does not enter a block whose set in `stops` has it.
    """
    reached = defaultdict(int, sources)
    pending = list(sources)
    while pending:
        label = pending.pop()
        for other in edges.get(label, ()):
            gained = reached[label] & ~reached[other]
            if stops:
                gained &= ~stops[other]
            if gained:
                reached[other] |= gained
                pending.append(other)
    return reached


class _Checker:
    def __init__(self, module: Module, certificate: Certificate) -> None:
        self.module, self.certificate = module, certificate
        self.edges = {block.label: successors(block.terminator) for block in module.blocks}
        self.suspending = {b.label for b in module.blocks if isinstance(b.terminator, Suspend)}
        self.reads: dict[str, AtomSet] = {}
        self.must_write: dict[str, AtomSet] = {}
        self.may_write: dict[str, AtomSet] = {}

    def run(self) -> None:
        self._check_atoms()
        self._read_blocks()
        scopes = self.certificate.scopes
        reachable = _flood({self.module.entry: 1}, self.edges)
        resumes = sorted({self.edges[label][0] for label in self.suspending if reachable[label]})
        roots = [scope.root for scope in scopes]
        if roots[:1] != [self.module.entry] or sorted(roots[1:]) != resumes:
            raise BadCertificate("the scopes are not the entry and the reachable resume points")
        self.numbers = {root: number for number, root in enumerate(roots) if number}
        self.live = _flood(self.reads, predecessors(self.edges), self.must_write)
        for number, scope in enumerate(scopes):
            self._check_scope(scope, fresh=number == 0)

    def _check_atoms(self) -> None:
        declared = [
            (variable.name, index, variable.type)
            for variable in self.module.variables
            for index in (range(variable.length) if variable.length else [None])
        ]
        if [(atom.variable, atom.index, atom.type) for atom in self.certificate.atoms] != declared:
            raise BadCertificate("the atoms are not the module's variables")

    def _read_blocks(self) -> None:
        """Finds the atoms that each block reads before writing them, must write, and may write."""
        bits: dict[object, list[AtomSet]] = defaultdict(list)
        for number, atom in enumerate(self.certificate.atoms):
            bits[atom.variable].append(1 << number)
        scalars: dict[object, AtomSet] = {name: parts[0] for name, parts in bits.items()}

        def scalar(operand: object) -> AtomSet:
            return scalars[operand] if isinstance(operand, str) else 0

        def indexed(name: str, index: object) -> AtomSet:
            parts = bits[name]
            return parts[index.value % len(parts)] if parts and type(index) is Const else sum(parts)

        for block in self.module.blocks:
            reads, must, may = scalar(operand_of(block.terminator)), 0, 0
            for instruction in reversed(block.instructions):
                if isinstance(instruction, Compute | Call):
                    certain, used = sum(scalars[name] for name in results(instruction)), 0
                    for operand in instruction.operands:
                        used |= scalar(operand)
                elif isinstance(instruction, Load):
                    certain = scalars[instruction.result]
                    used = indexed(instruction.source, instruction.index)
                    used |= scalar(instruction.index)
                else:
                    assert isinstance(instruction, Store)
                    possible = indexed(instruction.target, instruction.index)
                    certain = possible if isinstance(instruction.index, Const) else 0
                    used = scalar(instruction.index) | scalar(instruction.value)
                    may |= possible
                reads = (reads & ~certain) | used
                must |= certain
            self.reads[block.label] = reads
            self.must_write[block.label], self.may_write[block.label] = must, may | must

    def _check_scope(self, scope: Scope, fresh: bool) -> None:
        """Works out a scope's blocks, transitions and sets from its root, and compares them with
        the claimed ones. `fresh` marks the entry's scope."""
        root = scope.root
        inner: dict[str, list[str]] = {}
        leaving: set[tuple[str, int, bool]] = set()
        pending = [root]
        while pending:
            label = pending.pop()
            if label in inner:
                continue
            inner[label] = []
            suspends = label in self.suspending
            for target in self.edges[label]:
                if not suspends and (target == root or target not in self.numbers):
                    inner[label].append(target)
                else:
                    leaving.add((label, self.numbers[target], suspends))
            pending += inner[label]
        if sorted(scope.blocks) != sorted(inner):
            raise BadCertificate(f"a scope's blocks are wrong: {root}")
        if sorted((e.source, e.target, e.suspends) for e in scope.transitions) != sorted(leaving):
            raise BadCertificate(f"a scope's transitions are wrong: {root}")

        everything = (1 << len(self.certificate.atoms)) - 1
        intact = _flood({root: everything & ~self.must_write[root]}, inner, self.must_write)
        written = _flood({label: self.may_write[label] for label in inner}, inner)
        read = self.reads[root]
        for label, targets in inner.items():
            for target in targets:
                read |= intact[label] & self.reads[target]
        loaded = read
        for edge in scope.transitions:
            live = self.live[self.certificate.scopes[edge.target].root]
            stored = live if fresh else live & written[edge.source]
            loaded |= stored & intact[edge.source]
            self._expect("an edge's live set", edge.source, edge.live, live)
            self._expect("an edge's stored set", edge.source, edge.stored, stored)
        self._expect("a scope's live set", root, scope.live, self.live[root])
        self._expect("a scope's read set", root, scope.read, read)
        self._expect("a scope's loaded set", root, scope.loaded, 0 if fresh else loaded)

    def _expect(self, what: str, label: str, claimed: AtomSet, true: AtomSet) -> None:
        if claimed != true:
            atoms = self.certificate.atoms
            everything = (1 << len(atoms)) - 1
            wrong = (str(atoms[k]) for k in members((claimed ^ true) & everything))
            raise BadCertificate(f"{what} is wrong: {', '.join(wrong)} at {label}")

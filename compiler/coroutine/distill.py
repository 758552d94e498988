"""Distill: cuts a coroutine into scopes, and finds the state that crosses each transition.

A forward pass over each scope s gives E(s), the atoms read before they are written, and for each
transition e the atoms written on every path to it, K(e), and on some path, T(e). Then, as a least
fixed point over the transitions e: s -> t,

    L(s) = E(s) | union of (L(t) & ~K(e))        live(e) = L(t)
    stored(e) = L(t) & T(e)                      loaded(s) = E(s) | union of (stored(e) & ~K(e))

A live atom that is neither loaded nor stored is dormant, and stays where it is in the frame. The
cost is a few bit-set operations for each block of each scope, in each sweep.
"""

from collections import deque
from dataclasses import dataclass

from ..analysis.edges import reachable
from ..errors import InvalidModule
from ..ir import (
    Block,
    Const,
    Load,
    Module,
    Operand,
    Store,
    Suspend,
    operand_of,
    operands,
    results,
    successors,
)
from .certificate import Atom, AtomSet, Certificate, Scope, Transition, seal

MAX_STAGE_BLOCKS = 250_000
"""Limits the blocks of all stages together. Each stage has a copy of the blocks that it reaches, so
they can be quadratic in the module."""


@dataclass(frozen=True, slots=True)
class _Access:
    """What a block does to the state: the atoms that it reads before writing them (E), must write
    (K) and may write (T)."""

    read: AtomSet
    killed: AtomSet
    touched: AtomSet


@dataclass(frozen=True, slots=True)
class _Exit:
    """A transition, with the atoms that are written on every path to it and on some path."""

    source: str
    target: int
    suspends: bool
    killed: AtomSet
    touched: AtomSet


@dataclass(frozen=True, slots=True)
class _Summary:
    """What the forward pass over one scope found."""

    root: str
    blocks: tuple[str, ...]
    read: AtomSet
    exits: list[_Exit]


class Distiller:
    """The pass that writes a coroutine's certificate."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.blocks = module.by_label()
        self._order = {label: at for at, label in enumerate(self.blocks)}
        self.atoms: list[Atom] = []
        self._spans: dict[str, tuple[int, int]] = {}
        """For each variable, the number of its first atom and how many it has."""
        for variable in module.variables:
            self._spans[variable.name] = (len(self.atoms), variable.length or 1)
            indices = [None] if variable.length is None else range(variable.length)
            self.atoms += (Atom(variable.name, index, variable.type) for index in indices)
        self._access: dict[str, _Access] = {}

    def run(self) -> Certificate:
        for label in reachable(self.module.blocks):
            self._access[label] = self._scan(self.blocks[label])
        resumes = {root: number for number, root in enumerate(self._resume_points(), 1)}
        summaries, size = [], 0
        for root in (self.module.entry, *resumes):
            summaries.append(self._summarise(root, resumes))
            size += len(summaries[-1].blocks)
            if size > MAX_STAGE_BLOCKS:
                raise InvalidModule(
                    f"its stages would hold over {MAX_STAGE_BLOCKS:,} blocks in all, since each "
                    "has a copy of the blocks that it reaches; use fewer suspends"
                )
        live = _solve_liveness(summaries)
        scopes = tuple(_scope(number, summary, live) for number, summary in enumerate(summaries))
        atoms = tuple(self.atoms)
        return Certificate(atoms, scopes, seal(self.module, atoms, scopes))

    def overwritten(self, store: Store) -> AtomSet:
        """Returns the elements that a store certainly writes: none, unless its index is a
        constant."""
        return self.elements(store.target, store.index) if isinstance(store.index, Const) else 0

    def elements(self, name: str, index: Operand | None = None) -> AtomSet:
        """Returns the atoms that `name` or `name[index]` may be. A buffer has none."""
        if name not in self._spans:
            return 0
        first, length = self._spans[name]
        if isinstance(index, Const):
            return 1 << (first + index.value % length)
        return ((1 << length) - 1) << first

    def _resume_points(self) -> list[str]:
        ends = (block.terminator for block in self.module.blocks if block.label in self._access)
        return list(dict.fromkeys(end.target for end in ends if isinstance(end, Suspend)))

    def _scan(self, block: Block) -> _Access:
        read = killed = touched = 0
        for instruction in block.instructions:
            for operand in operands(instruction):
                if isinstance(operand, str):
                    read |= (1 << self._spans[operand][0]) & ~killed
            if isinstance(instruction, Store):
                touched |= self.elements(instruction.target, instruction.index)
                killed |= self.overwritten(instruction)
                continue
            if isinstance(instruction, Load):
                read |= self.elements(instruction.source, instruction.index) & ~killed
            for result in results(instruction):
                killed |= 1 << self._spans[result][0]
        decider = operand_of(block.terminator)
        if isinstance(decider, str):
            read |= self.elements(decider) & ~killed
        return _Access(read, killed, touched | killed)

    def _summarise(self, root: str, resumes: dict[str, int]) -> _Summary:
        """Runs the forward pass over the scope that starts at `root`. `resumes` numbers the resume
        points."""
        written = {root: (0, 0)}  # on every path and on some path, up to the start of a block
        exits: dict[tuple[str, str], _Exit] = {}
        pending, queued = deque([root]), {root}
        while pending:
            label = pending.popleft()
            queued.remove(label)
            access, terminator = self._access[label], self.blocks[label].terminator
            killed, touched = written[label]
            killed, touched = killed | access.killed, touched | access.touched
            suspends = isinstance(terminator, Suspend)
            for target in successors(terminator):
                if suspends or (target in resumes and target != root):
                    exits[label, target] = _Exit(label, resumes[target], suspends, killed, touched)
                    continue
                known = written.get(target)
                joined = (known[0] & killed, known[1] | touched) if known else (killed, touched)
                if joined != known:
                    written[target] = joined
                    if target not in queued:
                        queued.add(target)
                        pending.append(target)
        read = 0
        for label, (killed, _) in written.items():
            read |= self._access[label].read & ~killed
        blocks = tuple(sorted(written, key=self._order.__getitem__))
        return _Summary(root, blocks, read, list(exits.values()))


def _solve_liveness(summaries: list[_Summary]) -> list[AtomSet]:
    """Returns L for each scope."""
    live = [summary.read for summary in summaries]
    entered_from: list[list[tuple[int, AtomSet]]] = [[] for _ in summaries]
    for number, summary in enumerate(summaries):
        for edge in summary.exits:
            entered_from[edge.target].append((number, edge.killed))
    pending = list(range(len(summaries)))
    while pending:
        target = pending.pop()
        for source, killed in entered_from[target]:
            if gained := live[target] & ~killed & ~live[source]:
                live[source] |= gained
                pending.append(source)
    return live


def _scope(number: int, summary: _Summary, live: list[AtomSet]) -> Scope:
    """Applies the equations for `stored` and `loaded` to one scope."""
    fresh = number == 0
    transitions, loaded = [], summary.read
    for edge in summary.exits:
        crossing = live[edge.target]
        stored = crossing if fresh else crossing & edge.touched
        loaded |= stored & ~edge.killed
        transitions.append(Transition(edge.source, edge.target, edge.suspends, crossing, stored))
    loaded = 0 if fresh else loaded
    return Scope(summary.root, summary.blocks, (*transitions,), live[number], summary.read, loaded)

"""A small restructurer for XIR interchange text, which stands in for LuisaCompute's.

    python3 xir_restructurer.py [--loop-epoch-bug] < input.xir > output.xir

It needs only Python, and shares no code with cfgcut. It works in two steps, and clones nothing.

1. Each cycle becomes a `simple_loop`. A cycle with several entries, or several exits, gets a
   *dispatch*: each edge stores a number in a selector, and one block then goes where that says.
2. Each branch gets a merge, at which its arms leave the blocks that only they reach. Arms that
   leave for several blocks meet at a dispatch too. A dispatch ends as a ladder of conditionals.

Like Luisa's pass, it takes no phis. It also declines, with status 3, a value that is used outside
its own block, unless the entry defines it. It expects each record on a line of its own.
"""

import sys
from dataclasses import dataclass, field
from itertools import count

DECLINED = 3
HAS_THE_BUG = "--loop-epoch-bug" in sys.argv[1:]
RAW_FORMS = {
    "if": "conditional_branch",
    "switch": "indexed_branch",
    **dict.fromkeys(("loop", "simple_loop", "break", "continue"), "branch"),
}


@dataclass(eq=False)
class Block:
    id: str
    metadata: str = ""
    code: list[str] = field(default_factory=list)
    """Its records before the terminator, as text."""
    opcode: str = "branch"
    value: str = ""
    """The condition or the selector. For a dispatch, the selector's alloca."""
    targets: list["Block"] = field(default_factory=list)
    cases: list[int] = field(default_factory=list)
    """A switch has one for each target but the first, and a dispatch one for each target."""
    merge: "Block | None" = None
    record: str = ""
    """The text of a terminator that is never changed: a return, a suspend, an `unreachable`."""
    leaves_switch: bool = False
    """Whether it is a dispatch that was made for the exits of a switch."""

    def onward(self):
        """Returns the blocks that come next, with a whole loop taken as one step."""
        return [self.merge] if self.opcode == "simple_loop" else self.targets


def reach(starts, successors, stops=()):
    """Returns the blocks that can be reached without entering a stop, as an ordered set."""
    found, work = {}, list(starts)
    while work:
        block = work.pop()
        if block not in found and block not in stops:
            found[block] = None
            work += successors(block)
    return found


def edges_of(blocks):
    """Returns each edge as its block, and its slot among that block's targets."""
    return [(block, slot) for block in blocks for slot in range(len(block.targets))]


def edges_leaving(blocks, allowed):
    """Returns the edges to blocks that are not allowed, but for those that enter a loop."""
    sources = [block for block in blocks if block.opcode != "simple_loop"]
    return [(b, slot) for b, slot in edges_of(sources) if b.targets[slot] not in allowed]


class Module:
    """Hands out ids and constants."""

    def __init__(self, lines):
        defining = ("constant", "undefined", "special", "function", "argument", "block")
        records = (line.split() for line in lines)
        ids = [int(r[1]) for r in records if r and r[0] in (*defining, "instruction")]
        self._ids = count(max(ids) + 1)
        self.constants = {}

    def fresh(self):
        return str(next(self._ids))

    def constant(self, number):
        if number not in self.constants:
            self.constants[number] = self.fresh()
        return self.constants[number]


class Function:
    def __init__(self, module, lines):
        """Reads the lines from `blocks N` to the last instruction."""
        self.module, by_id, ends = module, {}, {}
        homes, uses, resumes = {}, [], {}
        for line in lines:
            kind, id_, *rest = line.split()
            if kind == "block":
                by_id[id_] = Block(id_, " ".join(rest))
            elif kind == "body":
                self.entry = by_id[id_]
            elif kind == "instruction":
                block, opcode, size = by_id[rest[0]], rest[1], int(rest[4])
                operands, after = rest[5 : 5 + size], rest[5 + size :]
                aux = after[1 : 1 + int(after[0])]
                block.code.append(line.strip())
                ends[block], homes[id_] = (opcode, operands, aux), block
                uses += [(operand, block) for operand in operands]
                if opcode == "phi":
                    decline("a phi")
                if opcode == "coro_resume":
                    resumes[aux[0]] = block
        if any(homes.get(value, block) not in (block, self.entry) for value, block in uses):
            decline("a value that is used outside its block")
        for block, (opcode, operands, aux) in ends.items():
            self._read_terminator(block, opcode, operands, aux, by_id, resumes)
        self.blocks = list(by_id.values())

    @staticmethod
    def _read_terminator(block, opcode, operands, aux, by_id, resumes):
        block.opcode, record = opcode, block.code.pop()
        block.targets = [by_id[operand] for operand in operands if operand in by_id]
        if opcode in ("if", "switch", "loop", "simple_loop"):
            block.merge = by_id.get(aux[-1] if opcode == "loop" else aux[0])
        if opcode in ("conditional_branch", "if", "indexed_branch", "switch"):
            block.value = operands[0]
        if opcode in ("indexed_branch", "switch"):
            block.cases = [int(case) for case in aux[len(aux) - len(operands) + 2 :]]
        if opcode == "coro_suspend":
            block.targets = [resumes[aux[0]]]
        if opcode == "coro_suspend" or not block.targets:
            block.record = record

    def lines(self):
        code = [line for block in self.blocks for line in (*block.code, self._terminator(block))]
        return [
            f"blocks {len(self.blocks)}",
            *(f"block {block.id} {block.metadata}" for block in self.blocks),
            f"body {self.entry.id}",
            f"instructions {len(code)}",
            *code,
        ]

    def _terminator(self, block):
        if block.record:
            return block.record
        if block.opcode == "unreachable":
            return self._record(block, 'unreachable "void" -1') + ' payloads 1 ""'
        operands = [target.id for target in block.targets]
        if block.value:
            operands.insert(0, block.value)
        aux = [block.merge.id, *block.cases] if block.merge else block.cases
        return self._record(block, f'{block.opcode} "void" -1', operands, aux)

    def _record(self, block, head, operands=(), aux=(), id_=None):
        numbers = " ".join(map(str, (len(operands), *operands, len(aux), *aux)))
        return f"instruction {id_ or self.module.fresh()} {block.id} {head} {numbers}"

    def _add(self, block, head, *operands):
        """Appends an instruction to a block, and returns its id."""
        id_ = self.module.fresh()
        block.code.append(self._record(block, head, operands, id_=id_))
        return id_

    def _new_block(self, *targets):
        self.blocks.append(Block(self.module.fresh(), targets=list(targets)))
        return self.blocks[-1]

    # The pass

    def restructure(self):
        live = reach([self.entry], lambda block: block.targets)
        self.blocks = [block for block in self.blocks if block in live]
        for block in self.blocks:
            block.opcode, block.merge = RAW_FORMS.get(block.opcode, block.opcode), None
        regions = [(self.entry, None)]
        for start, loop in regions:  # which grows: each loop's body is a region too
            regions += [(inner.targets[0], inner) for inner in self._make_loops(start, loop)]
        for start, loop in regions:
            self._make_selections(start, loop)

    def is_finished(self):
        """Whether there are constructs, and no raw branch but those on a loop's boundary."""
        loops = [block for block in self.blocks if block.opcode == "simple_loop"]
        boundaries = {block for loop in loops for block in boundaries_of(loop)}
        return any(block.merge for block in self.blocks) and not any(
            block.opcode == "indexed_branch"
            or (block.opcode == "conditional_branch" and boundaries.isdisjoint(block.targets))
            for block in self.blocks
        )

    def _funnel(self, edges, join):
        """Leads edges to `join`, and makes that go on to where each of them went.

        If `join` is a dispatch already, it keeps the targets that it has.
        """
        targets = list(dict.fromkeys(block.targets[slot] for block, slot in edges))
        if join.opcode != "dispatch" and len(targets) <= 1:
            join.opcode, join.targets = ("branch" if targets else "unreachable"), targets
            for block, slot in edges:
                block.targets[slot] = join
            return
        if join.opcode != "dispatch":
            join.opcode, join.value = "dispatch", self.module.fresh()
            alloca = self._record(self.entry, 'alloca "uint" local', id_=join.value)
            self.entry.code.insert(0, alloca)
        for target in targets:
            if target not in join.targets:
                join.targets.append(target)
                join.cases.append(max(join.cases, default=0) + 1)
        setters = {}
        for block, slot in edges:
            target = block.targets[slot]
            if (block, target) not in setters:
                setter = block if block.opcode == "branch" else self._new_block()
                number = self.module.constant(join.cases[join.targets.index(target)])
                self._add(setter, 'store "void" -1', join.value, number)
                setters[block, target] = setter
            block.targets[slot] = setters[block, target]
            setters[block, target].targets = [join]

    def _make_loops(self, start, outer):
        """Makes a loop of each outermost cycle in a region, and returns their headers."""
        stops = boundaries_of(outer)
        region = {start: None} | reach(start.targets, lambda block: block.targets, stops)
        reached = {b: reach(b.targets, lambda block: block.targets, stops) for b in region}
        cycles = {}
        for block in region:
            if block in reached[block]:
                cycle = [other for other in region if other in reached[block]]
                cycle = [other for other in cycle if block in reached[other]]
                cycles[cycle[0]] = cycle
        return [self._make_loop(cycle) for cycle in cycles.values()]

    def _make_loop(self, cycle):
        inside = set(cycle)
        outside = [block for block in self.blocks if block not in inside]
        entering = [(b, slot) for b, slot in edges_of(outside) if b.targets[slot] in inside]
        entries = {block.targets[slot] for block, slot in entering}
        back = [(b, slot) for b, slot in edges_of(cycle) if b.targets[slot] in entries]
        leaving = edges_leaving(cycle, inside)
        start, merge = self._new_block(), self._new_block()
        self._funnel(leaving, merge)
        self._funnel(entering + back, start)
        header = self._new_block(start)
        for block, slot in entering:  # through the block that sets the selector, if there is one
            if block.targets[slot] is start:
                block.targets[slot] = header
            elif block.targets[slot] is not header:
                block.targets[slot].targets = [header]
        header.opcode, header.merge = "simple_loop", merge
        return header

    def _make_selections(self, start, loop):
        """Gives a merge to each branch of a region that has no cycle left."""
        boundaries = boundaries_of(loop)
        work = [(start, None)]  # a block, and the merge of the construct around it
        while work:
            block, fall = work.pop()
            if block.opcode == "dispatch":
                self._make_rung(block, fall, loop)
            elif block.opcode == "indexed_branch":
                self._make_switch(block, fall, loop)
            elif block.opcode == "conditional_branch" and boundaries.isdisjoint(block.targets):
                block.opcode, block.merge = "if", self._new_block()
                self._funnel(self._exits(block, fall, boundaries), block.merge)
            elif block.opcode == "branch" and block.targets[0] in boundaries:
                block.opcode = "break" if block.targets[0] is loop.merge else "continue"
            if block.opcode in ("if", "switch"):
                following = [(block.merge, fall)]
                arms = dict.fromkeys(block.targets)
                following += [(arm, block.merge) for arm in arms if arm is not block.merge]
            else:
                following = [(each, fall) for each in dict.fromkeys(block.onward())]
            work += [(b, its) for b, its in following if b is not fall and b not in boundaries]

    def _exits(self, header, fall, boundaries, trapped=None):
        """Returns the edges by which the arms of a branch leave the blocks that are theirs alone.

        An edge to a boundary of the loop may stay as it is, unless that is the `trapped` one.
        """
        stops, reached_by = {fall, *boundaries}, {}
        for arm in dict.fromkeys(header.targets):
            for block in reach([arm], Block.onward, stops):
                reached_by[block] = reached_by.get(block, 0) + 1
        own = {block: None for block, arms in reached_by.items() if arms == 1}
        return edges_leaving([header, *own], own.keys() | boundaries - {trapped})

    def _make_switch(self, header, fall, loop):
        """A switch captures `break`, so an arm that leaves the loop must go by way of the merge."""
        boundaries = boundaries_of(loop)
        if loop and loop.targets[0] in header.targets:
            proxy = self._new_block(loop.targets[0])
            header.targets = [proxy if b is loop.targets[0] else b for b in header.targets]
        header.opcode, header.merge = "switch", self._new_block()
        self._funnel(self._exits(header, fall, boundaries, loop and loop.merge), header.merge)
        header.merge.leaves_switch = True

    def _make_rung(self, dispatch, fall, loop):
        """Turns a dispatch into a test for one of its targets, and a dispatch for the others."""
        boundaries = boundaries_of(loop)
        stops = {fall, *boundaries}
        real = [target for target in dispatch.targets if target not in stops]
        later = reach([b for target in real for b in target.onward()], Block.onward, stops)
        firsts = [target for target in real if target not in later]
        first = firsts[0] if firsts else next(b for b in dispatch.targets if b is not fall)
        position = dispatch.targets.index(first)
        number = self.module.constant(dispatch.cases.pop(position))
        del dispatch.targets[position]
        rest = self._new_block(*dispatch.targets)
        rest.opcode, rest.value, rest.cases = "dispatch", dispatch.value, dispatch.cases
        rest.leaves_switch = dispatch.leaves_switch
        selector = self._add(dispatch, 'load "uint" -1', dispatch.value)
        condition = self._add(dispatch, 'arithmetic "bool" binary_equal', selector, number)
        arm = self._new_block(first) if first in boundaries else first
        dispatch.opcode, dispatch.value, dispatch.cases = "if", condition, []
        dispatch.targets, dispatch.merge = [arm, rest], rest
        own = reach([arm], Block.onward, stops | reach(rest.targets, Block.onward, stops).keys())
        exits = edges_leaving(own, own.keys() | boundaries)
        self._funnel(exits, rest)
        if len(rest.targets) == 1:
            rest.opcode, rest.value, rest.cases = "branch", "", []
        if not exits and loop and rest.targets == [loop.merge]:
            self._without_lexical_merge(dispatch, loop)

    def _without_lexical_merge(self, conditional, loop):
        """Finishes a generated conditional of which one arm leaves the loop, while the other goes
        on to the next iteration. The arms never meet in this one, so its merge is unreachable.

        The bug is in the fallback for a missing merge. The arms may have a post-dominator, which
        one of them reaches in a later iteration. The pass sees that the way there crosses a
        `continue`, rightly refuses it, and then wrongly leaves the conditional as it is.
        """
        conditional.merge = self._new_block()
        conditional.merge.opcode = "unreachable"
        if not (HAS_THE_BUG and conditional.leaves_switch):
            return
        candidates = post_dominators(conditional)
        walked = reach(conditional.targets, Block.onward, {loop.merge, *candidates})
        if candidates and loop.targets[0] in reach(walked, Block.onward, {loop.merge}):
            self.blocks.remove(conditional.merge)
            conditional.opcode, conditional.merge = "conditional_branch", None


def boundaries_of(loop):
    """Returns where `continue` and `break` lead in a loop. There are none outside any."""
    return {loop.targets[0], loop.merge} if loop else set()


def post_dominators(start):
    """Returns the blocks that every way from `start` to the function's end passes."""

    def can_end_without(*stops):
        reached = reach(start.targets, lambda block: block.targets, stops)
        return any(not block.targets for block in reached)

    if not can_end_without():
        return []
    return [b for b in reach(start.targets, lambda block: block.targets) if not can_end_without(b)]


def decline(what):
    print(f"this restructurer does not take {what}", file=sys.stderr)
    sys.exit(DECLINED)


def main():
    lines = [line for line in sys.stdin.read().splitlines() if line.strip()]
    module, output, body = Module(lines), [], []
    for line in lines:
        kind = line.split()[0]
        if kind in ("blocks", "block", "body", "instructions", "instruction"):
            body.append(line.strip())
            continue
        if body:
            function = Function(module, body)
            if not function.is_finished():
                function.restructure()
                body = function.lines()
            output += body
            body = []
        output.append(line.strip())
    at = next(k for k, line in enumerate(output) if line.startswith("globals "))
    total = int(output[at].split()[1]) + len(module.constants)
    output[at : at + 1] = [f"globals {total}"] + [
        f'constant {id_} "uint" "{number.to_bytes(4, "little").hex()}"'
        for number, id_ in module.constants.items()
    ]
    print("\n".join(output))


if __name__ == "__main__":
    main()

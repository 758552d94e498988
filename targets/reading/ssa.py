"""Checks the two rules of SSA form that rewiring a graph can break."""

from collections.abc import Iterator

from ...reducer.formats.ssa.model import Function


def ssa_violations(function: Function) -> Iterator[tuple[str, str]]:
    """Yields a block and a cause for each use that its definition does not dominate, and for each
    phi that lacks a value for a predecessor. Unreachable blocks pass, as they do in XIR."""
    dominators, sources = function.dominators(), function.sources()
    homes = {
        statement.result: (label, position)
        for label, block in function.blocks.items()
        for position, statement in enumerate(block.statements)
    }

    def is_available(value: str, label: str, position: int) -> bool:
        if value not in homes:  # a global or an argument
            return True
        home, defined_at = homes[value]
        return defined_at < position if home == label else dominators.dominates(home, label)

    for label in dominators.preorder:
        block = function.blocks[label]
        uses = [(value, label, len(block.statements)) for value in block.exit.ids()]
        for position, statement in enumerate(block.statements):
            if statement.sources is None:
                uses += [(value, label, position) for value in statement.ids()]
                continue
            incoming = statement.incoming()
            for source in dict.fromkeys(sources[label]):
                if source not in dominators:
                    continue
                if source in incoming:
                    uses.append((incoming[source], source, len(function.blocks[source].statements)))
                else:
                    yield label, f"phi {statement.result} has no value for the edge from {source}"
        for value, where, position in uses:
            if not is_available(value, where, position):
                yield label, f"the definition of {value} does not dominate its use in {where}"

"""The passes, and the order in which they run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..edits import Aspect, Cut
from ..search import Search
from . import endgame, nesting, parts, regions


@dataclass(frozen=True, slots=True)
class Pass:
    name: str
    run: Callable[[Search[Any]], None]
    summary: str


def _simplify(aspect: Aspect, summary: str) -> Pass:
    return Pass(aspect.name.lower(), partial(parts.simplify, aspect), summary)


def _inline(search: Search[Any]) -> None:
    parts.pump(Aspect.CALLS, search, [entry.run for entry in _CLEAN_UP])


PASSES = {
    entry.name: entry
    for entry in (
        Pass("functions", parts.functions, "delete functions, or their bodies"),
        Pass("strip", parts.strip, "drop all debug information and unused globals at once"),
        Pass("bulk", regions.bulk, "delete thousands of blocks at a time"),
        Pass("abstract", parts.abstract, "keep the graph, and replace the payload by a stand-in"),
        Pass("flatten", parts.flatten, "inline, promote locals and fold, all at once"),
        Pass("calls", _inline, "inline a function, even if only the clean-up then gains by it"),
        _simplify(Aspect.LOCALS, "turn local variables into values"),
        _simplify(Aspect.CONSTANTS, "fold constants, and operations that change nothing"),
        _simplify(Aspect.SELECTS, "turn a branch that only chooses between values into a select"),
        _simplify(Aspect.CONSTRUCTS, "dissolve declared loops, selections and switches"),
        Pass("regions", regions.regions, "delete dominator subtrees, loops and runs of them"),
        Pass("join", endgame.join, "append blocks to their only predecessor"),
        Pass("blocks", endgame.blocks, "bypass a block; unify exits and other twins"),
        Pass("parallels", endgame.parallels, "drop the edges and cases that repeat another"),
        Pass(
            "edges",
            endgame.edges,
            "drop an edge or a case; run a loop once; fold two forks into one",
        ),
        Pass(
            "hoist",
            endgame.hoist,
            "bypass a block but keep its statements or suspend; return early",
        ),
        Pass("unwrap", endgame.unwrap, "drop a merge or a suspend; turn a switch into a branch"),
        _simplify(Aspect.EFFECTS, "delete stores and calls, with all that only they need"),
        Pass(
            "groups",
            partial(nesting.cut_levels, (Cut.ITEM, Cut.FRAME)),
            "in text, delete or unwrap balanced runs of lines, outermost first",
        ),
        _simplify(Aspect.STATEMENTS, "delete instructions (or lines)"),
        Pass(
            "brackets",
            partial(nesting.cut_levels, (Cut.GROUP, Cut.CONTENTS, Cut.BRACKETS)),
            "in text, delete, empty or unwrap a pair of brackets",
        ),
        Pass(
            "terms",
            partial(nesting.cut_levels, (Cut.LAST_TERM, Cut.FIRST_TERM)),
            "in text, delete an operator and a word beside it",
        ),
        _simplify(Aspect.INPUTS, "turn values, loads and globals into parameters"),
        Pass("results", partial(parts.singly, Aspect.RESULTS), "return an earlier value, or none"),
        _simplify(Aspect.OPERANDS, "replace operands and instructions by simpler ones"),
        Pass("literals", parts.literals, "make a value or a condition constant"),
        Pass(
            "combine",
            partial(parts.singly, Aspect.COMBINATIONS),
            "run LLVM's instcombine on part of a function",
        ),
        _simplify(Aspect.TYPES, "make types and addresses plainer"),
        Pass("trim", parts.trim, "try the five passes below all at once"),
        _simplify(Aspect.METADATA, "drop metadata, debug information and comments"),
        _simplify(Aspect.ATTRIBUTES, "drop attributes, flags and settings"),
        _simplify(Aspect.ARGUMENTS, "drop unused parameters, results and struct members"),
        _simplify(Aspect.GLOBALS, "drop globals, declarations, types and initialisers"),
        _simplify(Aspect.NAMES, "shorten names"),
    )
}


def _order(names: str) -> tuple[Pass, ...]:
    return tuple(PASSES[name] for name in names.split())


OPENING = _order("strip functions strip bulk abstract flatten constructs regions trim")
GRAPH = _order("constructs regions join parallels blocks edges")
PAYLOAD = _order(
    "flatten functions abstract calls locals constants selects unwrap effects trim groups"
    " statements brackets trim inputs trim metadata attributes arguments globals names types"
)
SELDOM = _order("results operands literals combine terms")
COSTLY = _order("hoist")
_CLEAN_UP = _order("constants constructs regions join blocks edges effects statements")

"""The reduction passes, and the order in which they run.

A test may take minutes, so the order aims at few tests, and at making the file small early, while
each test is still slow. The passes are grouped in phases, which `reduction.py` runs:

    OPENING   once, on the input
    GRAPH     until it gains nothing
    PAYLOAD   when GRAPH has gained nothing
    SELDOM    when neither has
    COSTLY    only in the thorough rounds, when nothing else has

After a gain in any phase the search returns to the first that repeats. A wrong order therefore
costs tests, and may lead to another local minimum, but it never makes an invalid candidate.
`ORDER_RULES` lists the passes that must precede others. Where no rule and no comment says
otherwise, passes go from coarse to fine.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from ..edits import Aspect, Cut
from ..search import Search
from . import abstraction, batches, graph_moves, nesting, parts, regions


@dataclass(frozen=True, slots=True)
class ReductionPass:
    name: str  # as `--skip` takes it
    run: Callable[[Search[Any]], None]
    summary: str  # what it does, as `--list-passes` prints it


Phase: TypeAlias = tuple[ReductionPass, ...]


def _simplify(aspect: Aspect, summary: str) -> ReductionPass:
    """Returns the pass that removes as many parts of one aspect as the test allows."""
    return ReductionPass(aspect.name.lower(), partial(parts.simplify, aspect), summary)


def _inline(search: Search[Any]) -> None:
    clean_up = [entry.run for entry in AFTER_INLINING]
    parts.simplify_with_detours(Aspect.CALLS, search, clean_up)


_ALL = (
    ReductionPass("functions", parts.functions, "delete functions, or their bodies"),
    ReductionPass("strip", batches.strip, "drop all debug information and unused globals at once"),
    ReductionPass("bulk", regions.bulk, "delete thousands of blocks at a time"),
    ReductionPass(
        "abstract", abstraction.abstract, "keep the graph, and replace the payload by a stand-in"
    ),
    ReductionPass("flatten", batches.flatten, "inline, promote locals and fold, all at once"),
    ReductionPass(
        "calls", _inline, "inline a function, even if only the clean-up then gains by it"
    ),
    _simplify(Aspect.LOCALS, "turn local variables into values"),
    _simplify(Aspect.CONSTANTS, "fold constants, and operations that change nothing"),
    _simplify(Aspect.SELECTS, "turn a branch that only chooses between values into a select"),
    _simplify(Aspect.CONSTRUCTS, "dissolve declared loops, selections and switches"),
    ReductionPass("regions", regions.regions, "delete dominator subtrees, loops and runs of them"),
    ReductionPass("join", graph_moves.join, "append blocks to their only predecessor"),
    ReductionPass("blocks", graph_moves.blocks, "bypass a block; unify exits and other twins"),
    ReductionPass(
        "parallels", graph_moves.parallels, "drop the edges and cases that repeat another"
    ),
    ReductionPass(
        "edges",
        graph_moves.edges,
        "drop an edge or a case; run a loop once; fold two forks into one",
    ),
    ReductionPass(
        "hoist",
        graph_moves.hoist,
        "bypass a block but keep its statements or suspend; return early",
    ),
    ReductionPass(
        "unwrap", graph_moves.unwrap, "drop a merge or a suspend; turn a switch into a branch"
    ),
    _simplify(Aspect.EFFECTS, "delete stores and calls, with all that only they need"),
    ReductionPass(
        "groups",
        partial(nesting.cut_levels, (Cut.ITEM, Cut.FRAME)),
        "in text, delete or unwrap balanced runs of lines, outermost first",
    ),
    _simplify(Aspect.STATEMENTS, "delete instructions (or lines)"),
    ReductionPass(
        "brackets",
        partial(nesting.cut_levels, (Cut.GROUP, Cut.CONTENTS, Cut.BRACKETS)),
        "in text, delete, empty or unwrap a pair of brackets",
    ),
    ReductionPass(
        "terms",
        partial(nesting.cut_levels, (Cut.LAST_TERM, Cut.FIRST_TERM)),
        "in text, delete an operator and a word beside it",
    ),
    _simplify(Aspect.INPUTS, "turn values, loads and globals into parameters"),
    ReductionPass(
        "results", partial(parts.singly, Aspect.RESULTS), "return an earlier value, or none"
    ),
    _simplify(Aspect.OPERANDS, "replace operands and instructions by simpler ones"),
    ReductionPass("literals", parts.literals, "make a value or a condition constant"),
    ReductionPass(
        "combine",
        partial(parts.singly, Aspect.COMBINATIONS),
        "run LLVM's instcombine on part of a function",
    ),
    _simplify(Aspect.TYPES, "make types and addresses plainer"),
    ReductionPass("trim", batches.trim, "try the five passes below all at once"),
    _simplify(Aspect.METADATA, "drop metadata, debug information and comments"),
    _simplify(Aspect.ATTRIBUTES, "drop attributes, flags and settings"),
    _simplify(Aspect.ARGUMENTS, "drop unused parameters, results and struct members"),
    _simplify(Aspect.GLOBALS, "drop globals, declarations, types and initialisers"),
    _simplify(Aspect.NAMES, "shorten names"),
)
PASSES = {entry.name: entry for entry in _ALL}
"""What each pass does, in the order of `--list-passes`. The phases below say when it runs."""


def _phase(*names: str) -> Phase:
    return tuple(PASSES[name] for name in names)


# The moves that can take most of a large file away in a few tests.
OPENING = _phase(
    "strip",  # Debug information may be most of the file, and every later test would parse it.
    "functions",  # A failure is usually in one function, and the passes below work on each.
    "strip",  # The deleted functions have left their globals and metadata unused.
    "bulk",  # Any test of a huge function is slow, so it is cut before anything else is tried.
    "abstract",  # If the graph alone fails, this one test does the work of all of PAYLOAD.
    "flatten",  # Inlining puts all blocks in one graph, where the next two passes can cut them.
    "constructs",  # In SPIR-V, whole constructs are the cuts that keep the structure valid.
    "regions",  # Bisection removes most blocks in a logarithmic number of tests.
    "trim",  # One test drops what the cuts have left unused, before the many tests of GRAPH.
)

# The graph goes before the payload, since a deleted block takes its instructions along for free.
GRAPH = _phase(
    "constructs",  # These two remove many blocks in a test. They are here again because a gain
    "regions",  # elsewhere may free a region that was needed.
    "join",  # Cuts leave straight lines of blocks, and one test can join them all.
    "parallels",  # Cuts also leave switches whose cases share a target, which go as a batch too.
    "blocks",  # From here on each move costs a test. These are the ones that remove a block.
    "edges",  # A graph has more edges than blocks, so their moves wait for the smallest graph.
)

# Everything but the graph. Passes that keep the program's meaning come first, then those that
# delete instructions, and last those that only tidy the text.
PAYLOAD = _phase(
    "flatten",  # A module that was too large for it in OPENING may be small enough now.
    "functions",  # GRAPH has deleted calls, so more functions may be able to go.
    "abstract",  # A stand-in that was refused on a large graph may fail on the small one.
    "calls",  # If `flatten` was refused, these three find the share of it that the test accepts,
    "locals",  # in the order in which an optimiser does that work.
    "constants",
    "selects",  # It needs arms with no stores in them, as `locals` leaves them.
    "unwrap",  # It removes no block, so it is not in GRAPH. A plainer terminator may free values.
    "effects",  # A store or a call takes all that feeds it along, so this deletes the most.
    "trim",  # The deleted effects have left globals and parameters unused.
    "groups",  # In text, this is the cut that keeps brackets balanced.
    "statements",  # What is left feeds a needed effect, and must go one value at a time.
    "brackets",  # In text, cuts within a line wait until whole lines have gone.
    "trim",  # The deleted statements have left more unused.
    "inputs",  # A value that could not be deleted may still become a parameter.
    "trim",  # That has left the old parameters and globals unused.
    "metadata",  # If `trim` was refused, these five find which of its parts the failure needs.
    "attributes",
    "arguments",
    "globals",  # It follows the three above, since each of them may drop a global's last use.
    "names",  # Only the names that have survived are worth shortening.
    "types",  # Each candidate needs LLVM's verifier, which is quick only on a small module.
)

# Passes that offer a candidate or more for each value, of which few are accepted. They wait until
# the other phases have left few values.
SELDOM = _phase(
    "results",  # One success removes all the instructions after the returned value.
    "operands",  # It removes one instruction, and keeps the flow of values real.
    "literals",  # Constants invite the compiler to fold the failure away, so they come late.
    "combine",  # Each candidate needs a run of instcombine, besides its test.
    "terms",  # In text, this is the finest cut, and has the most candidates.
)

# It offers a candidate for each edge, and removes a block but none of its instructions.
COSTLY = _phase("hoist")

# What `calls` runs on a document that inlining has made larger, to see if it ends up smaller.
AFTER_INLINING = _phase(
    "constants",  # Constant arguments now decide the callee's branches.
    "constructs",  # The graph passes then remove the arms that are not taken.
    "regions",
    "join",
    "blocks",
    "edges",
    "effects",  # Last go the instructions that this call did not need.
    "statements",
)


class OrderRule(NamedTuple):
    """In every phase that has both passes, `first` runs before each run of `then`."""

    first: str
    then: str
    reason: str


# tests/reducer/passes/test_order.py checks the phases against these.
ORDER_RULES = (
    OrderRule("strip", "functions", "debug information would slow each test of the bisection"),
    OrderRule("functions", "abstract", "a stand-in is built for every function that is left"),
    OrderRule("functions", "calls", "a function that can be deleted need not be inlined"),
    OrderRule("bulk", "abstract", "a stand-in keeps every block, so its test would be slow"),
    OrderRule("bulk", "flatten", "flatten passes over a module that is too large"),
    OrderRule("constructs", "regions", "most other cuts break SPIR-V's structure and are lost"),
    OrderRule("regions", "blocks", "single moves cost a test for each block that is left"),
    OrderRule("join", "blocks", "one test joins the lines that would cost a test for each block"),
    OrderRule("parallels", "edges", "one test drops the edges that would cost a test each"),
    OrderRule("blocks", "edges", "each block that goes takes the moves of its edges along"),
    OrderRule("flatten", "calls", "one test does the work of calls, locals and constants"),
    OrderRule("calls", "locals", "a variable whose address is an argument cannot be promoted"),
    OrderRule("locals", "constants", "constants are not folded through memory"),
    OrderRule("locals", "selects", "an arm that stores to a variable cannot become a select"),
    OrderRule("effects", "statements", "an effect takes the statements that feed it along"),
    OrderRule("groups", "statements", "a line that opens or closes a bracket cannot go alone"),
    OrderRule("statements", "brackets", "a line that can go whole need not be cut within"),
    OrderRule("statements", "inputs", "a value that can be deleted needs no parameter"),
    OrderRule("inputs", "arguments", "new parameters leave old ones unused"),
    OrderRule("trim", "metadata", "one test does the work of metadata and the four after it"),
    OrderRule("metadata", "globals", "metadata keeps the globals that it names alive"),
    OrderRule("globals", "names", "a global that can be deleted needs no shorter name"),
    OrderRule("operands", "literals", "a real value keeps more failures alive than a constant"),
)

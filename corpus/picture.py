"""Draws a function's graph as an SVG picture, laid out by Graphviz.

Layout time grows faster than the graph and nobody can read a thousand boxes, so a large function is
cut down to the blocks nearest the failure, or the entry. The cost is then linear in the function.
"""

import html
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from ..base.errors import MissingTool
from ..base.graph import distances, predecessors, reachable
from ..reducer.errors import ReducerError
from ..reducer.outline import Block, Ending, Function, Outline
from ..reducer.summary import choose_function
from .fixture import Source

# These limits keep a picture legible and quick to lay out. Their exact values matter little.
MOST_BLOCKS = 150
_MOST_EDGES = 400
_LONGEST_LABEL = 32
_MOST_PARALLEL_EDGES = 3
_KEY_ITEMS_PER_LINE = 3

_FONT = "Helvetica,Arial,sans-serif"
_INK, _FAINT, _PAYLOAD, _MERGE = "#24292f", "#8c959f", "#dbeafe", "#1a7f37"
_KEY = {
    "payload": ("#6ea8fe", "■"),
    "back edge": ("#0550ae", "↑"),
    "irreducible edge": ("#bc4c00", "↑"),
    "suspend": ("#8250df", "◆"),
    "merge": (_MERGE, "□"),
    "never taken": (_FAINT, "┄"),
    "dead": (_FAINT, "□"),
    "failure": ("#cf222e", "□"),
}
"""The colour of each mark, and its sign in the caption."""
_GRAPHVIZ = threading.Lock()  # the library keeps global state


def draw(source: Source, place: str | None = None) -> str | None:
    """Returns the picture of a module, with the block `place` marked as the failure.

    Returns None if the file has no graph or Graphviz does not load, since a finding is worth
    keeping without a picture.
    """
    from ..reducer.formats.table import parse_document

    try:
        outline = parse_document(source.data, f"module{source.suffix}").outline()
        return draw_function(holder_of(outline, place), place)
    except (ReducerError, MissingTool):
        return None


def holder_of(outline: Outline, place: str | None) -> Function:
    """Returns the largest function that has this block, or else the largest of all."""
    return choose_function(tuple(f for f in outline if place in f.graph()) or outline)


def draw_function(function: Function, place: str | None = None) -> str:
    """Returns the SVG text of one function. Raises `MissingTool` if Graphviz does not load."""
    try:
        import pygraphviz
    except ImportError as error:
        raise MissingTool(
            f"pictures need Graphviz, which does not load ({error}); on Debian or Ubuntu, "
            "install libglib2.0-0 libx11-6 libxext6 libxrender1 libexpat1"
        ) from None

    dot = "\n".join(_Picture(function, place).lines())
    with _GRAPHVIZ, _without_font_warnings():
        svg: str = pygraphviz.AGraph(string=dot).draw(format="svg", prog="dot").decode()
    return svg[svg.index("<svg") :]


@contextmanager
def _without_font_warnings() -> Iterator[None]:
    """Silences standard error, where the wheel's Fontconfig complains of a newer configuration."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _text(text: str) -> str:
    """Escapes text for a Graphviz HTML label, in which a backslash still starts an escape."""
    short = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    printable = "".join(c if c.isprintable() else "?" for c in short.strip() or "?")
    return html.escape(printable).replace("\\", "\\\\")


class _Picture:
    """Writes a function as DOT."""

    def __init__(self, function: Function, place: str | None) -> None:
        graph = function.graph()
        self._function, self._place = function, place if place in graph else None
        self._predecessors = predecessors(graph)
        self._live = reachable(graph)
        loops = function.loops
        self._back, self._irreducible = set(loops.back_edges), set(loops.irreducible_edges)
        self._merges = {block.merge for block in function.blocks}
        near = set(graph) if len(graph) <= MOST_BLOCKS else self._nearest(graph)
        self._shown = [block for block in function.blocks if block.label in near]
        self._node = {block.label: f"n{index}" for index, block in enumerate(self._shown)}
        self._marks: set[str] = set()

    def _nearest(self, graph: dict[str, tuple[str, ...]]) -> set[str]:
        """Returns the blocks nearest the failure in either direction, or else the entry."""
        around = {label: (*targets, *self._predecessors[label]) for label, targets in graph.items()}
        start = self._place or self._function.entry
        return set(islice(distances(around if self._place else graph, [start]), MOST_BLOCKS))

    def lines(self) -> Iterator[str]:
        yield "digraph cfg {"
        yield f'graph [fontname="{_FONT}", fontsize=10, nodesep=0.3, ranksep=0.3, nslimit=5]'
        yield f'node [fontname="{_FONT}", fontsize=11, shape=box, height=0.3, width=0.5]'
        yield f'edge [fontname="{_FONT}", fontsize=9, arrowsize=0.7]'
        yield from map(self._block, self._shown)
        edges = [line for block in self._shown for line in self._edges(block)]
        yield from edges[:_MOST_EDGES]
        yield f"label=<{self._caption(max(0, len(edges) - _MOST_EDGES))}>"
        yield "}"

    def _block(self, block: Block) -> str:
        colour, width, notes = _INK, 1.0, []
        if block.label == self._function.entry and block.label != "entry":
            notes.append("entry")
        if block.ending not in (Ending.JUMP, Ending.BRANCH, Ending.OTHER):
            notes.append(str(block.ending))
        for applies, mark, thickness in (
            (block.label not in self._live, "dead", 1.0),
            (block.label in self._merges, "merge", 1.6),
            (block.ending is Ending.SUSPEND, "suspend", 1.6),
            (block.label == self._place, "failure", 2.6),
        ):
            if applies:
                self._marks.add(mark)
                colour, width = _KEY[mark][0], thickness
        if block.label == self._place:
            notes.append("fails here")
        neighbours = {*block.successors, *self._predecessors[block.label]}
        if hidden := len(neighbours - self._node.keys()):
            notes.append(f"+{hidden:,} not shown")
        if block.payload:
            self._marks.add("payload")
        is_dead = block.label not in self._live
        note = (
            f'<br/><font point-size="9" color="{colour}">{", ".join(notes)}</font>' if notes else ""
        )
        return (
            f'{self._node[block.label]} [label=<{_text(block.label)}{note}>, color="{colour}", '
            f'penwidth={width}, style="rounded,filled{",dashed" if is_dead else ""}", '
            f'fillcolor="{_PAYLOAD if block.payload else "white"}", '
            f'fontcolor="{_FAINT if is_dead else _INK}"]'
        )

    def _edges(self, block: Block) -> Iterator[str]:
        slots: dict[str, list[int]] = {}
        for slot, target in enumerate(block.successors):
            if target in self._node:
                slots.setdefault(target, []).append(slot)
        for target, group in slots.items():
            # Parallel edges are often the bug, so a few are drawn apart.
            if len(group) <= _MOST_PARALLEL_EDGES:
                yield from (self._edge(block, target, [slot]) for slot in group)
            else:
                yield self._edge(block, target, group)
        for role, name in ((block.merge, "merge"), (block.continue_target, "continue")):
            if role in self._node and role != block.label:
                yield (
                    f"{self._node[block.label]} -> {self._node[role]} [style=dotted, "
                    f'color="{_MERGE}", fontcolor="{_MERGE}", arrowhead=onormal, label=" {name}"]'
                )

    def _edge(self, block: Block, target: str, slots: list[int]) -> str:
        """Returns one arrow for these positions among the block's successors."""
        ends = [self._node[block.label], self._node[target]]
        mark, options = None, ""
        if (block.label, target) in self._back or (block.label, target) in self._irreducible:
            mark = "back edge" if (block.label, target) in self._back else "irreducible edge"
            ends.reverse()  # so that it ranks its ends as the forward edges do
            options = ", dir=back, penwidth=1.6"
        elif block.ending is Ending.SUSPEND:
            mark, options = "suspend", ", dir=both, arrowtail=diamond, penwidth=1.6"
        if block.constant is not None and block.constant not in slots:
            self._marks.add("never taken")
            mark, options = mark or "never taken", options + ", style=dashed"
        colour = _INK if block.label in self._live else _FAINT
        if mark:
            self._marks.add(mark)
            colour, _ = _KEY[mark]
        if len(slots) > 1:
            options += f', label=" {len(slots):,} cases"'
        elif block.ending is Ending.BRANCH:
            options += ', label=" T"' if slots == [0] else ', label=" F"'
        elif block.ending is Ending.SWITCH and slots == [0]:
            options += ', label=" default"'
        return f'{ends[0]} -> {ends[1]} [color="{colour}", fontcolor="{colour}"{options}]'

    def _caption(self, edges_left_out: int) -> str:
        """Returns the key to the marks that were used, and notes on what was left out."""
        key = [
            f'<font color="{colour}">{sign} {name}</font>'
            for name, (colour, sign) in _KEY.items()
            if name in self._marks
        ]
        starts = range(0, len(key), _KEY_ITEMS_PER_LINE)
        lines = ["    ".join(key[start : start + _KEY_ITEMS_PER_LINE]) for start in starts]
        total = len(self._function.blocks)
        if len(self._shown) < total:
            centre = "the failure" if self._place else "the entry"
            lines.append(f"The {len(self._shown)} blocks nearest {centre}, of {total:,}")
        if edges_left_out:
            lines.append(f"{edges_left_out:,} more edges are not drawn")
        return " <br/>" + "<br/>".join(lines) if lines else " "

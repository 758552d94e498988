"""Reads a DOT graph as a function: its entry, and each block's label, ending and payload.

Those come from cfgcut's own node attributes, or from the instructions in a label that LLVM wrote.
"""

import re
from collections.abc import Iterable

from ...outline import Ending
from ..ssa.model import titles
from .document import LLVM_TITLE, DotDocument, Node, fitting_ending
from .syntax import parse
from .words import is_html, unquoted

_OUR_KEYS = ("entry", "ending", "payload", "constant")
# The label of `opt -passes=dot-cfg`: the block's name, and its instructions if they are shown.
_LLVM_LABEL = re.compile(r"\{%?([^\\|{}:]+)(?::[^\\|]*+\\l(.*)|[|}].*)", re.DOTALL)


def read(text: str, path: str) -> DotDocument:
    graph = parse(text, path)
    facts = {
        name: {key: unquoted(value) for key, value in attributes.items()}
        for name, attributes in graph.nodes.items()
    }
    is_from_llvm = LLVM_TITLE.fullmatch(unquoted(graph.name)) is not None
    records = {}
    if is_from_llvm:
        for name, known in facts.items():
            if record := _LLVM_LABEL.fullmatch(known.get("label", "")):
                records[name] = record
    # In a graph that has been edited, and so names its entry, the instructions are out of date.
    if not any("entry" in known for known in facts.values()):
        facts |= {name: _facts_from_llvm(record) | facts[name] for name, record in records.items()}

    ids = _unique_ids(facts)
    title = titles(
        {ids[name]: records[name][1].strip('" ') if name in records else "" for name in facts}
    )
    label = {name: title[ids[name]] for name in facts}
    nodes = {}
    for name, known in facts.items():
        edges = tuple(edge._replace(target=label[edge.target]) for edge in graph.edges[name])
        ending = next((e for e in Ending if e == known.get("ending")), Ending.OTHER)
        slots = [str(slot) for slot in range(len(edges))] if len(edges) > 1 else []
        nodes[label[name]] = Node(
            name,
            {key: value for key, value in graph.nodes[name].items() if key not in _OUR_KEYS},
            edges,
            fitting_ending(ending, len(edges)),
            known.get("payload") != "false",
            int(known["constant"]) if known.get("constant") in slots else None,
        )

    def rank_as_entry(name: str) -> tuple[bool, bool, bool]:
        """Ranks a node marked as the entry highest, then one so named, then one with edges."""
        is_marked = facts[name].get("entry") == "true"
        is_named = "entry" in (unquoted(name).lower(), facts[name].get("label", "").lower())
        return is_marked, is_named, is_from_llvm or bool(graph.edges[name])

    entry = label[max(facts, key=rank_as_entry)]
    return DotDocument(graph.name, tuple(graph.settings), {entry: nodes[entry], **nodes}, text)


def _unique_ids(names: Iterable[str]) -> dict[str, str]:
    """Returns each node's text, or its spelling if that text is empty or another node's too."""
    ids, taken = {}, {""}
    for name in sorted(names, key=lambda name: (is_html(name), not unquoted(name))):
        chosen = name if unquoted(name) in taken else unquoted(name)
        while chosen in taken:
            chosen += "'"
        ids[name] = chosen
        taken.add(chosen)
    return ids


def _facts_from_llvm(record: re.Match[str]) -> dict[str, str]:
    """Returns the attributes `ending`, `payload` and `constant`, as far as LLVM's label tells."""
    facts = {}
    lines = (record[2] or "").replace("\\l...", "").split("\\l")
    code = [
        line[2:] for line in (line.lstrip("|") for line in lines) if re.match(r"  [^\s\]]", line)
    ]
    if code:
        last = code[-1].split()
        forks = last[0] == "switch" or last[1:2] == ["i1"]
        is_condition = forks and len(code) == 2 and " = " in code[0]
        facts["ending"] = last[0]
        facts["payload"] = "false" if len(code) == 1 or is_condition else "true"
        facts["constant"] = {"true,": "0", "false,": "1"}.get("".join(last[2:3]), "")
    elif "<s0>def" in record.string:
        facts["ending"] = "switch"
    return facts

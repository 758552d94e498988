"""A checker of XIR interchange text."""

import re

import networkx as nx

RECORD = re.compile(r'instruction (\d+) (\d+) (\w+) "(.*?)" \S+ ([-\d ]+)')


def verify(text):
    """Luisa's rules, checked on the text with none of the adapter's code."""
    types = dict(re.findall(r'(?:constant|undefined|argument) (\d+) (?:\w+ )?"(.*?)"', text))
    types |= dict.fromkeys(re.findall(r"(?:special|function) (\d+)", text))
    types |= dict.fromkeys(re.findall(r"special (\d+) warp_", text), "uint")
    assert int(re.search(r"globals (\d+)", text)[1]) == len(
        re.findall(r"^ *(?:constant|undefined|special) ", text, re.M)
    )
    for body in text.split("function ")[1:]:
        labels, records = re.findall(r"\bblock (\d+)", body), []
        for result, block, op, type_, numbers in RECORD.findall(body):
            count, *rest = numbers.split()
            records.append((result, block, op, rest[: int(count)], rest[int(count) + 1 :]))
            types[result] = type_
        assert re.search(rf"blocks {len(labels)}\s", body)
        assert re.search(rf"instructions {len(records)}\s", body)
        if labels:
            verify_function(re.search(r"body (\d+)", body)[1], labels, records, types)


def verify_function(entry, labels, records, types):
    graph = nx.DiGraph()
    graph.add_nodes_from(labels)
    for _, block, _, operands, _ in records:
        graph.add_edges_from((block, operand) for operand in operands if operand in labels)
    tokens = {
        kind: sorted((aux[0], block) for _, block, op, _, aux in records if op == f"coro_{kind}")
        for kind in ("suspend", "resume")
    }
    for (token, source), (twin, target) in zip(*tokens.values(), strict=True):
        assert token == twin
        graph.add_edge(source, target)
    parent = nx.immediate_dominators(graph, entry) | {entry: entry}
    home = {result: (block, index) for index, (result, block, *_) in enumerate(records)}

    def check_use(value, block, index):
        assert value == "-1" or value in types or value in labels
        if value in home and block in parent:
            assert home[value][0] != block or home[value][1] < index
            while block != home[value][0]:
                assert block != entry, f"{value} does not dominate its use"
                block = parent[block]

    for index, (result, block, op, operands, aux) in enumerate(records):
        if op == "phi":
            assert sorted(aux) == sorted(graph.predecessors(block))
            for value, source in zip(operands, aux, strict=True):
                assert types[value] in (types[result], None)
                check_use(value, source, len(records))
            continue
        for value in operands:
            check_use(value, block, index)
        if op in ("if", "conditional_branch"):
            assert types[operands[0]] == "bool"
        if op == "store":
            assert types[operands[0]] == types[operands[1]]
        if op in ("switch", "simple_loop", "loop"):
            assert set(aux if op == "loop" else aux[:1]) <= set(labels)

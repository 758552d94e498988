from random import Random

import networkx as nx

from cfgcut.base.graph import (
    Dominators,
    find_loops,
    immediate_dominators,
    is_reducible,
    reachable,
    reaching,
    reversed_graph,
)


def random_graphs():
    for seed in range(300):
        rng = Random(seed)
        labels = [str(number) for number in range(rng.randint(1, 12 if seed < 200 else 40))]
        yield {label: rng.choices(labels, k=rng.randint(0, 3)) for label in labels}


def test_dominators_agree_with_networkx():
    for graph in random_graphs():
        expected = nx.immediate_dominators(nx.DiGraph(graph), "0")
        expected.pop("0", None)
        assert Dominators(graph).parent == expected


def test_a_graph_is_reducible_if_it_collapses_to_one_block():
    for graph in random_graphs():
        rest = nx.DiGraph(graph).subgraph(reachable(graph)).copy()
        while True:
            rest.remove_edges_from(list(nx.selfloop_edges(rest)))
            alone = next((n for n in rest if n != "0" and rest.in_degree(n) == 1), None)
            if alone is None:
                break
            rest = nx.contracted_nodes(rest, next(rest.predecessors(alone)), alone)
        assert is_reducible(graph) == (len(rest) == 1)


def test_a_graph_may_be_a_list_of_numbered_nodes():
    for graph in random_graphs():
        numbered = [[int(target) for target in targets] for targets in graph.values()]
        expected = {int(node): int(above) for node, above in Dominators(graph).parent.items()}
        assert immediate_dominators(numbered) == expected
        assert reaching(numbered, [0]) == {0, *map(int, nx.ancestors(nx.DiGraph(graph), "0"))}


def test_the_dominators_of_the_reversed_graph_are_post_dominators():
    graph = {"if": ["then", "join"], "then": ["join"], "join": ["a", "b"], "a": [], "b": []}
    found = immediate_dominators(reversed_graph(graph, ["a", "b"], "exit"))
    assert found == {"if": "join", "then": "join", "join": "exit", "a": "exit", "b": "exit"}


def test_loops_nest_deeper_than_the_stack():
    depth = 3000
    graph = {f"h{k}": [f"h{k + 1}"] for k in range(depth)} | {f"h{depth}": [f"l{depth - 1}"]}
    graph |= {f"l{k}": [f"h{k}", f"l{k - 1}"] for k in range(depth)} | {"l-1": []}
    loops = find_loops(graph)
    assert loops.depth[loops.innermost[f"h{depth}"]] == depth
    assert (loops.innermost["l0"], loops.parent["h1"]) == ("h0", "h0")
    assert "l-1" not in loops.innermost

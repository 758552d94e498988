import doctest

import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

from cfgcut.base import loop_forest as module
from cfgcut.base.graph import find_loops
from cfgcut.base.loop_forest import NO_LOOP, loop_forest

graphs = st.integers(1, 12).flatmap(
    lambda n: st.lists(st.lists(st.integers(0, n - 1), max_size=3), min_size=n, max_size=n)
)


@given(graphs)
def test_each_loop_is_a_strong_component_of_its_parent_without_the_header(graph):
    forest = loop_forest(graph)
    whole = nx.DiGraph(dict(enumerate(graph)))
    reachable = nx.descendants(whole, 0) | {0}
    assert set(forest.order) == reachable
    members = {loop: set() for loop in forest.parent} | {NO_LOOP: reachable}
    for node in reachable:
        loop = forest.innermost[node]
        while loop != NO_LOOP:
            members[loop].add(node)
            loop = forest.parent[loop]
    for loop, nodes in members.items():
        inside = whole.subgraph(nodes - {loop})
        parts = [p for p in nx.strongly_connected_components(inside) if inside.subgraph(p).edges]
        children = [members[child] for child, parent in forest.parent.items() if parent == loop]
        assert sorted(map(sorted, parts)) == sorted(map(sorted, children))
    entered = {
        (source, target)
        for loop in forest.parent
        for source, target in whole.edges(reachable - members[loop])
        if target in members[loop] - {loop}
    }
    assert set(forest.side_entries) == entered


@given(graphs)
def test_the_forest_of_a_reducible_graph_is_its_natural_loops(graph):
    forest, natural = loop_forest(graph), find_loops(graph)
    assert natural.reducible == (not forest.side_entries)
    if natural.reducible:
        innermost = {node: loop for node, loop in enumerate(forest.innermost) if loop != NO_LOOP}
        assert innermost == natural.innermost


def test_the_example_on_which_the_two_kinds_of_loop_differ():
    results = doctest.testmod(module)
    assert results.attempted and not results.failed

import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

from cfgcut.compiler.analysis.ancestry import Ancestry
from cfgcut.compiler.analysis.loops import NO_LOOP, find_loops

graphs = st.integers(1, 12).flatmap(
    lambda n: st.lists(st.lists(st.integers(0, n - 1), max_size=3), min_size=n, max_size=n)
)


@given(graphs)
def test_each_loop_is_a_strong_component_of_its_parent_without_the_header(graph):
    forest = find_loops(graph)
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


@given(st.lists(st.integers(1, 3), min_size=1, max_size=80), st.data())
def test_common_ancestors_match_networkx(steps_back, data):
    ancestry, tree = Ancestry(0), nx.DiGraph()
    for node, back in enumerate(steps_back, 1):
        ancestry.add(node, max(node - back, 0))
        tree.add_edge(max(node - back, 0), node)
    left, right = (data.draw(st.integers(0, len(steps_back))) for _ in range(2))
    assert ancestry.common(left, right) == nx.lowest_common_ancestor(tree, left, right)

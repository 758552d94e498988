import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

from cfgcut.compiler.analysis.ancestry import Ancestry


@given(st.lists(st.integers(1, 3), min_size=1, max_size=80), st.data())
def test_common_ancestors_match_networkx(steps_back, data):
    ancestry, tree = Ancestry(0), nx.DiGraph()
    for node, back in enumerate(steps_back, 1):
        ancestry.add(node, max(node - back, 0))
        tree.add_edge(max(node - back, 0), node)
    left, right = (data.draw(st.integers(0, len(steps_back))) for _ in range(2))
    assert ancestry.common(left, right) == nx.lowest_common_ancestor(tree, left, right)

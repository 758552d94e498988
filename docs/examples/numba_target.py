"""numba-rvsdg, Numba's restructurer, as a target. It needs `pip install numba-rvsdg`.

cfgcut fuzz --target numba_target.py --blocks 12 --time 1m
"""

from dataclasses import replace
from importlib.metadata import version

from numba_rvsdg.core.datastructures.basic_block import BasicBlock, RegionBlock
from numba_rvsdg.core.datastructures.scfg import SCFG

from cfgcut.targets import GraphRestructurer, Kind, Node, Reproducer

SCRIPT = """\
from numba_rvsdg.core.datastructures.basic_block import BasicBlock
from numba_rvsdg.core.datastructures.scfg import SCFG

for graph in {graphs}:
    SCFG({{name: BasicBlock(name, targets) for name, targets in graph.items()}}).restructure()
"""


class NumbaRvsdg(GraphRestructurer):
    takes_switches = False  # Python has none

    def version(self):
        return f"numba-rvsdg {version('numba-rvsdg')}"

    def precondition(self, graph):
        """Its algorithm is for graphs in which every block can reach an exit."""
        leaving = {name for name, targets in graph.items() if not targets}
        while more := {name for name in graph.keys() - leaving if leaving & set(graph[name])}:
            leaving |= more
        return None if leaving == graph.keys() else "a block cannot reach an exit"

    def restructure(self, graph):
        scfg = SCFG({name: BasicBlock(name, targets) for name, targets in graph.items()})
        scfg.restructure()
        return as_nodes(scfg)

    def reproducer(self, subject, verdict):
        if verdict.kind is not Kind.CRASH:
            return None
        script = SCRIPT.format(graphs=self.graphs(subject))
        return Reproducer((("input.py", script.encode()),), "python3 input.py")


def as_nodes(scfg):
    """Flattens the tree of regions. Each loop and each branch becomes a declared merge."""
    blocks = dict(scfg)  # every block and every region, at any depth, by name
    regions = [each for each in blocks.values() if isinstance(each, RegionBlock)]

    def entering(name):
        """Returns the node at which an edge enters a block or a region."""
        while isinstance(blocks[name], RegionBlock) and blocks[name].kind != "loop":
            name = blocks[name].header
        return name

    def last_block(name):
        while isinstance(blocks[name], RegionBlock):
            name = blocks[name].exiting
        return name

    # An edge that leaves the last block of a loop goes by way of a node for its start or its merge.
    latches = {last_block(loop.name): loop.name for loop in regions if loop.kind == "loop"}

    def target(block, name):
        if block.name not in latches:
            return entering(name)
        return f"{latches[block.name]}.{'start' if name in block.backedges else 'merge'}"

    nodes = {entering(scfg.find_head()): None}  # the entry comes first
    for block in blocks.values():
        if not isinstance(block, RegionBlock):
            table = getattr(block, "branch_value_table", {})
            nodes[block.name] = Node(
                [target(block, name) for name in block._jump_targets],
                sets=getattr(block, "variable_assignment", {}),
                tests=getattr(block, "variable", None),
                cases={value: target(block, name) for value, name in table.items()},
            )
    for region in regions:
        name, last = region.name, blocks[last_block(region.name)]
        if region.kind == "loop":
            nodes[name] = Node([f"{name}.start"], merge=f"{name}.merge")
            nodes[f"{name}.start"] = Node([entering(back) for back in last.backedges])
            # The region says where the loop leads. Its last block may still name an older target.
            nodes[f"{name}.merge"] = Node([entering(each) for each in region.jump_targets])
        elif region.kind == "head":  # which ends in a branch, whose arms lead to a tail region
            siblings = region.parent_region.subregion.graph.values()
            (tail,) = [each for each in siblings if getattr(each, "kind", None) == "tail"]
            nodes[last.name] = replace(nodes[last.name], merge=entering(tail.name))
    return nodes

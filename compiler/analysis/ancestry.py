"""A tree that grows by leaves and finds ancestors in O(log n).

Beside its parent, each node keeps one longer jump, as in Myers, "An Applicative Random-Access
Stack" (1983). The jumps' lengths follow the skew-binary numbers, so they depend on depth alone, and
two nodes of one depth can climb in step.
"""


class Ancestry:
    def __init__(self, root: int) -> None:
        self.parent = {root: root}
        self.depth = {root: 0}
        self._jump = {root: root}

    def add(self, node: int, parent: int) -> None:
        """Adds `node` as a leaf under `parent`."""
        depth, jump = self.depth, self._jump
        over = jump[parent]
        equal = depth[parent] - depth[over] == depth[over] - depth[jump[over]]
        self.parent[node], depth[node] = parent, depth[parent] + 1
        jump[node] = jump[over] if equal else parent

    def ancestor(self, node: int, at_depth: int) -> int:
        """Returns the node's ancestor at this depth, or the node itself if it is no deeper."""
        depth, jump = self.depth, self._jump
        while depth[node] > at_depth:
            node = jump[node] if depth[jump[node]] >= at_depth else self.parent[node]
        return node

    def common(self, left: int, right: int) -> int:
        """Returns the lowest common ancestor of two nodes."""
        left = self.ancestor(left, self.depth[right])
        right = self.ancestor(right, self.depth[left])
        while left != right:
            step = self.parent if self._jump[left] == self._jump[right] else self._jump
            left, right = step[left], step[right]
        return left

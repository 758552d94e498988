"""The oracles: the interpreters, which say what a module means, and the structure verifier.

They share no analysis with the passes that they judge. `interpreter` runs one instance at a time,
and `lockstep` a workgroup; both follow edges. `tree` and `tree_lockstep` do the same for the tree
of a structured module. All four run their instructions on `machine`.
"""

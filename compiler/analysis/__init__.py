"""Analyses of the IR, for the passes and the emitters. The oracles use none of them."""

"""SPIR-V, as a binary and as assembly. The two share everything but their reader and writer."""

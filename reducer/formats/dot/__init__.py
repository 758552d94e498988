"""Graphviz DOT as a bare topology: any compiler that can print its graph can be reduced."""

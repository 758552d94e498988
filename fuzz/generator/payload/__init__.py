"""Turns a bare graph, generated or captured, into a program that is defined and ends."""

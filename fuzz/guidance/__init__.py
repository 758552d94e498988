"""Guides a campaign: it tells which graphs show something new, and makes cases that avoid the known
causes or resemble them.

A stored campaign rebuilds its guided cases from their seeds too, so as in the generator, every
number here that a draw depends on is part of a stored format.
"""

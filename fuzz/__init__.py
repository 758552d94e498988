"""Generators, targets, faults, campaigns, triage, replay and the report."""

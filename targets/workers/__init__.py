"""Runs a target in a process that can die.

    caller ── keeper ── host ── runner ── the target's tools

The runner does the work. The host holds the opened target and forks a new runner after each
death. The keeper, as for any program, clears away whatever is left when the caller goes.
"""

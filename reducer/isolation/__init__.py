"""Shrinks the command: finds the guilty pass, and runs the passes before it into the input."""

"""From reduced cases to causes: what each needs, what cures it, and which belong together."""

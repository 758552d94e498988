"""From one failing input to a fixture: confirm, reduce, explain, and tell its shape from others."""

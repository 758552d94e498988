"""From one failing input to what a fixture says of it: confirm, reduce and explain."""

"""A user's own compiler, described in TOML."""

"""A user's own compiler, described in a TOML file or a Python file."""

"""Running other people's compilers, which may crash or never end."""

"""The targets that come with cfgcut, one in each file."""

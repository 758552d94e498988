"""The stages and chains that several built-in targets share."""

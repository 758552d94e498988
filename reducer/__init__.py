"""Shrink a document while a test keeps failing."""

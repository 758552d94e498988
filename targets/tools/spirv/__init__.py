"""Targets that read SPIR-V."""

"""Compilers under test."""

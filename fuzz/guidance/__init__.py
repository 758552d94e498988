"""Steering the search: which graphs show something new, and how to make others like them."""

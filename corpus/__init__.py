"""The permanent fixtures, and reading, writing and exporting them."""

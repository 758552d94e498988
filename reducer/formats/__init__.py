"""The file formats. `table` lists them, and tells which one a file is in."""

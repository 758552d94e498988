"""What judges a compiler's output: the expected results, the gates and the interpreters."""

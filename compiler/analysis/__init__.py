"""Graph analyses for the passes. The interpreter and the verifier use none of them."""

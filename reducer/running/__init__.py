"""Reductions that last: a user's command as the test, and the state that is kept on disk."""

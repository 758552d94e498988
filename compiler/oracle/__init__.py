"""The interpreters, which say what a module means. They share no analysis with the passes that they
judge."""

"""The mechanism of a target that is a form, some stages and a runner."""

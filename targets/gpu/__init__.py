"""What the targets that run on a GPU share."""

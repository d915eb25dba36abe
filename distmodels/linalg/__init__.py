"""Linear algebra that several models share."""

"""k-means over normalised document vectors."""

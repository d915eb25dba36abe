"""The corpus as numbers: token pieces, the vocabulary, and the matrices built over it."""

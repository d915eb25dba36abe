"""The co-occurrence matrix, published as a row of context ids and weights for each term."""

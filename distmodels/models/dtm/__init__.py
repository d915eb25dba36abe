"""The document-term matrix, published as a row of term ids and counts for each document."""

"""Latent semantic analysis (Deerwester et al. 1990): a truncated SVD of the weighted document-term matrix."""

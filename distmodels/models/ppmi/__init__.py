"""Positive pointwise mutual information, then a truncated SVD (Levy et al. 2015)."""

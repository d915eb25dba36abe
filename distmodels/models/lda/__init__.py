"""Latent Dirichlet allocation (Blei et al. 2003)."""

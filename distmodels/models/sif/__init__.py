"""Smooth inverse frequency document vectors (Arora et al. 2017)."""

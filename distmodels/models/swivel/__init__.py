"""Swivel (Shazeer et al. 2016): factorises PMI, learning from unobserved pairs too."""

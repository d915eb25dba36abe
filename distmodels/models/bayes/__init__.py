"""Multinomial and complement Naive Bayes."""

"""Scoring stored models on benchmarks and on held-out text."""

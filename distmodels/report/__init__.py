"""Telling people about a version: the summary of a run, and report.html."""

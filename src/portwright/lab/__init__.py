"""Evaluation and data: work on Portwright itself, above the public functions."""

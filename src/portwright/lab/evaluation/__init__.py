"""Evaluation: a data set, solvers, and scorers that run the code."""

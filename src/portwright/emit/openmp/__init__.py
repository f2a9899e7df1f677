"""Loops as OpenMP."""

"""Seeded loop programs, and the checks that hold the analysis and the ports against them."""

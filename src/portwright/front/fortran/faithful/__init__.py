"""Fortran to the tree that keeps all of it, for translation."""

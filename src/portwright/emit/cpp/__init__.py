"""Fortran to C++."""

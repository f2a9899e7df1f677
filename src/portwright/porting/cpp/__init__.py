"""Fortran to C++, on its own or after a parallel port of the Fortran."""

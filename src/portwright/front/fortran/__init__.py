"""Fortran to the tree."""

from portwright.front.fortran.program import parse_fortran

__all__ = ["parse_fortran"]

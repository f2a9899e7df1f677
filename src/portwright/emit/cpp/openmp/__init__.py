"""OpenMP directives become pragmas that keep Fortran's rules for what is shared."""

from portwright.emit.cpp.openmp.constructs import write
from portwright.emit.cpp.openmp.library import INTRINSICS, intrinsic

__all__ = ["INTRINSICS", "intrinsic", "write"]

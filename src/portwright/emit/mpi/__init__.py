"""A decomposition as C, C++ or Fortran."""

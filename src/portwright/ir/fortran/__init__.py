"""Fortran as it was written, typed and with its names resolved, for translation to another language."""

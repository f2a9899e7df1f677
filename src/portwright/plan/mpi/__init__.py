"""The decomposition of a serial program over MPI ranks."""

"""Serial programs to MPI."""

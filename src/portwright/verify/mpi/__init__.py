"""Runs of MPI programs, watched through the profiling interface."""

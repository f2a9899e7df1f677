"""CUDA as C++ for the CPU."""

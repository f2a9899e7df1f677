"""How the threads of a CUDA block become loops."""

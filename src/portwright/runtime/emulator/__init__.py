"""The native half of the CUDA emulator."""

"""OpenMP's target directives as CUDA: calls that move arrays, and kernels."""

from portwright.emit.cpp.cuda.constructs import device_procedures, write

__all__ = ["device_procedures", "write"]

"""A data plan as CUDA: kernels, their launches, and the copies around them."""

"""Device code, read by libclang as the C++ that it is once its launches are rewritten."""

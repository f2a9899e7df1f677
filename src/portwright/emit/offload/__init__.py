"""A data plan as OpenMP target directives."""

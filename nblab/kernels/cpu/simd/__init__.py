"""A small language for writing kernels on SIMD vectors, and its compiler."""

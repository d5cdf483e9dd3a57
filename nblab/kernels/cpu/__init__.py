"""Plays tapes on the processor, with SIMD kernels compiled once by Numba."""

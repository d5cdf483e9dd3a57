"""The array level: NumPy code is traced into a shaped graph, derived, and lowered to a tape."""

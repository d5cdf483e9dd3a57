"""Numbers and nothing else: formulas, tapes, and the compiled code that plays them."""

"""The numerical back end: traced formulas, tapes, and the compiled code that runs them."""

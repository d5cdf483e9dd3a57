"""From a table to the numbers that a net takes, and back."""

"""Monitor plugins: they look at a run after an epoch, and may change or stop it."""

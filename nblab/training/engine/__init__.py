"""Drives the compiled training loop: the model, its rows and its history."""

"""Experiments: a net bound to data, and everything about running it."""

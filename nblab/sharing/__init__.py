"""Saving and loading, generated code, and conversion to and from other formats."""

"""Worked cases, built from the names that anyone can use."""

"""Rows and columns in memory: their forms, their kinds and their order in time."""

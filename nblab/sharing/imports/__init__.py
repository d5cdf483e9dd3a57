"""Nets that other programs have saved."""

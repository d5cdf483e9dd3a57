"""Inference and evaluation: outputs, scores, forecasts and samples."""

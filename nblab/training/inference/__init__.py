"""What a net is asked without training it: outputs, scores, forecasts and samples."""

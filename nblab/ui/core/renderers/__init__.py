"""Draw a `Plot` live with bqplot, or still with Matplotlib."""

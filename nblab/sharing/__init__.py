"""Ways into and out of the lab."""

"""What the pictures of an experiment are made of: a sheet, its settings, and plots on it."""

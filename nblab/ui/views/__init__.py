"""The built-in views, one subject a file."""

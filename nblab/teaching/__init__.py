"""Tools to teach with. Each works without a browser."""

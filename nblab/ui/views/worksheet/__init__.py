"""A worksheet as a textbook page, beside a diagram of its net."""

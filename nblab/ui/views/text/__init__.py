"""Views of nets that read text."""

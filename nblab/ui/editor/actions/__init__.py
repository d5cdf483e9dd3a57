"""The editor's gestures, as functions that the page calls by name."""

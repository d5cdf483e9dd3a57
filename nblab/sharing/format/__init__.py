"""The file format: an archive, its schema, and values to and from JSON and arrays."""

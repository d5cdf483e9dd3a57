"""Many nets at once: populations, cross-validation, selection and a cluster."""

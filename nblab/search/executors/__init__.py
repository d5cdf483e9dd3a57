"""Where a search's runs train: on threads, or on a Dask cluster."""

"""A net drawn neuron by neuron."""

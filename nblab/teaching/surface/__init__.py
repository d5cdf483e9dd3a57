"""The error surface: the loss on a plane in weight space, and optimizers' paths across it."""

"""The error surface: the terrain of the loss, planes through it, and optimizers that race."""

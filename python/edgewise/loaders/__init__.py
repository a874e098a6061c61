"""Mini-batches, which C threads prepare ahead of the training loop."""

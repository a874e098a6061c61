"""Many graphs as one: packed datasets and their batches."""

"""Stands in for a GPU: a PyTorch device, and a driver that runs the kernels' source on the CPU."""

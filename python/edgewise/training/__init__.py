"""What `edgewise train` and `edgewise predict` do. Only `settings` is free of PyTorch."""

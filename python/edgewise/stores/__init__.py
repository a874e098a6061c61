"""Stores as files: opening them, sending them to other processes, and caching results in them."""

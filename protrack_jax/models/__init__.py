"""Flax networks, free of tracking logic and file access."""

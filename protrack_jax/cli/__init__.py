"""Flags to calls, and nothing else."""

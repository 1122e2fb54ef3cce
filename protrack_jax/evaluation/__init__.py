"""Batched, sharded, resumable runs over benchmarks, and their reports, plots and tables."""

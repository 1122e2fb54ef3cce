"""Resumable runs over benchmarks, and their reports and plots."""

"""Correlation filters and colour models, which trackers and the adaptive prompt are built from."""

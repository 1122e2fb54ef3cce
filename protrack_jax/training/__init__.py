"""Training STARK: drawing samples, the two stages, and the loop that can resume."""

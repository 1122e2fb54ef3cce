"""What runs a tracker: over recordings in chunks, or live frame by frame."""

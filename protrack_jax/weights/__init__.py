"""Finding, reading and checking pretrained weights."""

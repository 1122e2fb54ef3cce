"""A TFDS builder for each benchmark. Run `python -m data_builders --help`."""

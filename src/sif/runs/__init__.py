"""A run directory: its paths, its model cards, and the records of how each output was built."""

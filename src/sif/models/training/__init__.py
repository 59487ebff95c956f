"""The training loop, and the objectives that use it."""

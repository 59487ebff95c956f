"""Reducing the start-up time of a process."""

import gc


def raise_gc_threshold() -> None:
    """Collect less often: each pass scans a million long-lived torch and transformers objects."""
    gc.set_threshold(200_000)

"""Optimized code paths. Each has a plain path that gives the same results."""

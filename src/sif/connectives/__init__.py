"""Connective relabeling (Ko and Li 2020)."""

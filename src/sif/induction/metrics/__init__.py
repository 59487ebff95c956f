"""Scores of scripts, with and without references."""

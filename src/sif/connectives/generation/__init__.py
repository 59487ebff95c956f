"""Generating dialogue responses."""

"""Sampling scripts from a language model, and parsing its output."""

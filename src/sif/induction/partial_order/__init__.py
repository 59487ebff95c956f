"""Predicting which events of a script must precede which."""

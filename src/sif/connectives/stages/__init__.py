"""Predicting connectives, and correcting the improbable ones."""

"""The corpus of scripts, its folds, and the scenarios outside it."""

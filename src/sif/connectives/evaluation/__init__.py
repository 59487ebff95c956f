"""Metrics, agreement with annotators, and the study's tables."""

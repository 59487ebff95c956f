"""Locating and downloading pretrained models."""

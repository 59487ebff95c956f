"""Stages that use one encoder for both relevance and order."""

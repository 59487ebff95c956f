"""Stages that select among a scenario's samples."""

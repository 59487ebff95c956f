"""The public import path of `ServedSampler`."""

from sif.models.server.sampler import ServedSampler

__all__ = ["ServedSampler"]

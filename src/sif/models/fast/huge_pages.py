"""`madvise` calls for the memory of weights. They are no-ops outside Linux."""

import ctypes
import mmap
import sys

import torch
from torch import Tensor

HUGE_PAGE_BYTES = 2 * 2**20


def discard_pages(tensor: Tensor) -> None:
    """Release a tensor's pages now. A file stays mapped until all of its tensors are freed."""
    if sys.platform == "linux":
        _call_madvise(tensor, mmap.MADV_DONTNEED)


def reserve_huge_pages(byte_count: int) -> None:
    """Mark `byte_count` bytes as huge pages and free them, so that malloc reuses them.

    Each decoding step reads all weights, and huge pages speed up both writing and reading them.
    """
    if sys.platform == "linux" and byte_count >= HUGE_PAGE_BYTES:
        _call_madvise(
            torch.empty(byte_count + 2 * HUGE_PAGE_BYTES, dtype=torch.uint8), mmap.MADV_HUGEPAGE
        )


def _call_madvise(tensor: Tensor, advice: int) -> None:
    """Apply `advice` to the pages that are entirely within the contiguous `tensor`."""
    start_address = tensor.data_ptr() + -tensor.data_ptr() % mmap.PAGESIZE
    page_count = (tensor.data_ptr() + tensor.nbytes - start_address) // mmap.PAGESIZE
    if page_count > 0:
        length = ctypes.c_size_t(page_count * mmap.PAGESIZE)
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start_address), length, advice)

"""The lock that lets one process at a time write to a run directory."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import SoftFileLock, Timeout

from sif.errors import SifError
from sif.runs.paths import RunDirectory


@contextmanager
def lock_run(run: RunDirectory) -> Iterator[None]:
    """Hold the run's lock. A stale lock of an exited process on this host is removed.

    It is a marker file, because `flock` is local to each node on some shared file systems.
    """
    lock = SoftFileLock(run.lock)
    try:
        lock.acquire(timeout=0.2)  # the first attempt only removes a stale marker file
    except Timeout:
        process_id, host, *_ = *run.lock.read_text().split(), "unknown", "unknown"
        raise SifError(
            f"{run.root} is in use by process {process_id} on host {host}. Wait for it to end, or "
            "set another `results`. If that process no longer exists, run once with --unlock."
        ) from None
    try:
        yield
    finally:
        lock.release()

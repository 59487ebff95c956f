"""Saving training checkpoints periodically and on signals, and loading them."""

import logging
import pickle
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from sif.errors import SifError
from sif.io.files import atomic_write

log = logging.getLogger(__name__)


class CheckpointStore:
    """The checkpoint directory of one job.

    A checkpoint is named by the fingerprint of its data and settings, so a job with different data
    or settings ignores it.
    """

    def __init__(self, directory: Path, interval_minutes: float = 10) -> None:
        self.directory = directory
        self._interval_seconds = interval_minutes * 60
        self._next_save_time = time.monotonic() + self._interval_seconds
        self._is_stopping = False

    def load_checkpoint(self, fingerprint: str) -> dict[str, Any] | None:
        path = self.directory / f"{fingerprint}.pt"
        if path.exists():
            try:
                state: dict[str, Any] = torch.load(path, map_location="cpu")
                return state
            except RuntimeError, EOFError, OSError, pickle.UnpicklingError:
                log.warning("The checkpoint %s is corrupt: training restarts.", path)
        elif any(self.directory.glob("*.pt")):
            log.info(
                "The checkpoint in %s has different data or settings: training restarts.",
                self.directory,
            )
        return None

    @property
    def is_due(self) -> bool:
        return self._is_stopping or time.monotonic() >= self._next_save_time

    def save_checkpoint(self, fingerprint: str, state: dict[str, Any]) -> None:
        """Save `state`, then raise if SIGTERM was received."""
        path = self.directory / f"{fingerprint}.pt"
        with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
            torch.save(state, file)
        for stale_path in set(self.directory.glob("*.pt")) - {path}:
            stale_path.unlink()
        self._next_save_time = time.monotonic() + self._interval_seconds
        if self._is_stopping:
            raise SifError(
                f"Stopped by SIGTERM (cancelled, preempted or out of time) after step "
                f"{state['step']}. The checkpoint is saved: run the job again to resume."
            )

    @contextmanager
    def handle_signals(self) -> Iterator[None]:
        """SIGTERM saves and stops after the current step. SIGURG, Slurm's warning, only saves."""

        def request_stop(*_: object) -> None:
            self._is_stopping = True

        def request_save(*_: object) -> None:
            self._next_save_time = 0

        handlers = {signal.SIGTERM: request_stop, signal.SIGURG: request_save}
        previous_handlers = {
            signal_number: signal.signal(signal_number, handler)
            for signal_number, handler in handlers.items()
        }
        try:
            yield
        finally:
            if not self._is_stopping:  # Slurm sends SIGTERM twice
                for signal_number, handler in previous_handlers.items():
                    signal.signal(signal_number, handler)

"""Parsing and formatting lists of events, as written by humans or language models."""

from collections.abc import Iterable

from sif.induction.parsing.diagnostics import ParseDiagnostics
from sif.induction.parsing.step_lists import split_numbered_steps, split_script, split_steps

__all__ = [
    "ParseDiagnostics",
    "join_numbered_steps",
    "split_numbered_steps",
    "split_script",
    "split_steps",
]


def join_numbered_steps(events: Iterable[str]) -> str:
    return " ".join(f"{step}. {event}" for step, event in enumerate(events, 1))

"""The input of a metric: one system's scripts for one scenario, with references and models."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Flag, auto
from functools import cached_property

from sif.induction.input_validation import is_mostly_readable
from sif.induction.metrics.critic import Critic
from sif.induction.metrics.overlap import BleuReferences, Events, RougeL
from sif.induction.paraphrases import EmbedFunction, normalize_event
from sif.induction.script import Script
lazy from sif.induction.metrics.event_metrics import EventReferences

log = logging.getLogger(__name__)


class Requirement(Flag):
    """What must be available for a metric to be computed."""

    NONE = 0
    REFERENCES = auto()
    ENCODER = auto()
    CRITIC = auto()
    MULTIPLE_SAMPLES = auto()

    @classmethod
    def from_availability(cls, **is_available: object) -> Requirement:
        """The union of the members whose keyword, in lower case, has a true value."""
        return cls(sum(cls[name.upper()].value for name, value in is_available.items() if value))


class References:
    """A scenario's reference scripts, preprocessed once for any number of candidates."""

    def __init__(self, scripts: Sequence[Script], embed: EmbedFunction | None) -> None:
        self.scripts = tuple(scripts)
        self._event_lists = [script.events for script in scripts]
        self.embed = embed
        if embed and not is_mostly_readable(embed, self._event_lists):
            log.warning(
                "The encoder cannot read %r, so its event metrics are empty.", scripts[0].scenario
            )
            self.embed = None

    @cached_property
    def bleu(self) -> BleuReferences:
        return BleuReferences(self._event_lists)

    @cached_property
    def rouge_l(self) -> RougeL:
        return RougeL(self._event_lists)

    @cached_property
    def event_references(self) -> EventReferences:
        assert self.embed
        return EventReferences(self._event_lists, self.embed)


@dataclass(frozen=True)
class MetricInput:
    scripts: Sequence[Script]
    references: References
    """Its `scripts` are empty if there is no corpus."""
    critic: Critic | None = None
    leave_one_out: bool = False
    """Whether `scripts` are the references, each to be scored against the others."""

    @cached_property
    def satisfied_requirements(self) -> Requirement:
        return Requirement.from_availability(
            references=self.references.scripts,
            encoder=self.references.embed,
            critic=self.critic,
            multiple_samples=len(self.scripts) > 1,
        )

    @cached_property
    def event_lists(self) -> list[Events]:
        return [script.events for script in self.scripts]

    @cached_property
    def event_scores(self) -> list[dict[str, float]]:
        """Each script's event metrics, which share one matching of events to clusters."""
        event_references, embed = self.references.event_references, self.references.embed
        assert embed
        # One batch fills the embedder's cache for all scripts.
        embed([normalize_event(event) for events in self.event_lists for event in events])
        return [
            event_references.compute_scores(events, self.leave_one_out)
            for events in self.event_lists
        ]

    def get_references(self, script_index: int) -> tuple[Script, ...]:
        scripts = self.references.scripts
        if self.leave_one_out:
            return scripts[:script_index] + scripts[script_index + 1 :]
        return scripts

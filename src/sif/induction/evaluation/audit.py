"""Label-free audit of a repair: it should keep correct scripts and undo known corruptions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, cycle
from statistics import fmean

from sif.induction.evaluation import corruption
from sif.induction.script import Repair, Script
from sif.io.tables import Record
from sif.seeds import make_rng

AUDIT_COLUMNS = ("measure", "scripts", "share")
CORRUPTIONS: dict[tuple[str, ...], corruption.Corruption] = {
    ("moved",): corruption.move_event,
    ("foreign",): corruption.insert_irrelevant_event,
    ("repeat", "repeat in the same words"): corruption.repeat_event,
    ("repeat", "repeat in other words"): corruption.insert_paraphrase,
}
"""Keyed by category and optional subcategory, as they appear in the column `measure`."""
MOVED, IRRELEVANT, REPEATED, PARAPHRASED = CORRUPTIONS
CORRUPTION_SCHEDULE = (MOVED, IRRELEVANT, REPEATED, MOVED, IRRELEVANT, PARAPHRASED)
"""Each category gets a third of the scripts."""


@dataclass(frozen=True)
class AuditCase:
    original: Script
    corrupted: Script
    categories: tuple[str, ...]


def audit_repair(
    originals: Sequence[Script],
    donors: Sequence[Script],
    repair: Callable[[Sequence[Script]], Repair],
    seed: int,
    limit: int | None = None,
) -> Iterator[Record]:
    """Yield rows of `AUDIT_COLUMNS`: the rates of originals changed and corruptions undone.

    At most `limit` of `originals` are sampled, and each is corrupted once. Irrelevant events come
    from other scenarios in `donors`. `repair` is called once and must return every script.
    """
    nonempty_scripts = [script for script in originals if script.events]
    sampled_scripts = make_rng(seed, "audit").sample(
        nonempty_scripts, min(limit or len(nonempty_scripts), len(nonempty_scripts))
    )
    if not sampled_scripts:
        return
    cases = list(build_corrupted_cases(sampled_scripts, donors, seed))
    inputs = [*sampled_scripts, *(case.corrupted for case in cases)]
    indexed_scripts = [replace(script, sample=str(index)) for index, script in enumerate(inputs)]
    events_by_sample = {script.sample: script.events for script in repair(indexed_scripts).scripts}
    repaired_events = [events_by_sample[script.sample] for script in indexed_scripts]

    yield _build_rate_row(
        "changed",
        [
            script.events != events
            for script, events in zip(sampled_scripts, repaired_events, strict=False)
        ],
    )
    outcomes = [
        (case.categories, events == case.original.events)
        for case, events in zip(cases, repaired_events[len(sampled_scripts) :], strict=True)
    ]
    if outcomes:
        yield _build_rate_row("restored", [success for _, success in outcomes])
    for category in dict.fromkeys(chain.from_iterable(CORRUPTIONS)):
        if successes := [success for categories, success in outcomes if category in categories]:
            yield _build_rate_row(f"restored: {category}", successes)


def build_corrupted_cases(
    originals: Sequence[Script], donors: Sequence[Script], seed: int
) -> Iterator[AuditCase]:
    """Cycle through `CORRUPTION_SCHEDULE`. Skip a script if its corruption does not apply."""
    for script, categories in zip(originals, cycle(CORRUPTION_SCHEDULE)):
        rng = make_rng(seed, "damage", script.scenario, script.sample)
        if corrupted_script := CORRUPTIONS[categories](script, donors, rng):
            yield AuditCase(script, corrupted_script, categories)


def _build_rate_row(measure: str, outcomes: Sequence[bool]) -> Record:
    return {"measure": measure, "scripts": len(outcomes), "share": fmean(outcomes)}

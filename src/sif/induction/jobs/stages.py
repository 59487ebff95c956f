"""Jobs that apply post-processing stages."""

from collections.abc import Sequence
from functools import partial

from sif.induction.config import InductionConfig
from sif.induction.corpus.folds import read_test_scenarios
from sif.induction.evaluation.audit import AUDIT_COLUMNS, audit_repair
from sif.induction.methods import STAGES
from sif.induction.script import Repair, Script, read_scripts
from sif.induction.stages.pipeline import StageCall, apply_stages
from sif.io.tables import write_table
from sif.registry import Stage
from sif.runs.job import Job


def apply_stage(job: Job[InductionConfig]) -> None:
    repair = _apply_job_stages(job, read_scripts(job.input.scripts))
    repair.write_tables(job.output.scripts, job.output.changes)


def audit_method(job: Job[InductionConfig]) -> None:
    corpus = read_scripts(job.input.corpus)
    test_scenarios = read_test_scenarios(job.input.folds, int(job.wildcards.fold))
    scripts = [script for script in corpus if script.scenario in test_scenarios]
    rows = audit_repair(
        scripts, corpus, partial(_apply_job_stages, job), job.seed, job.params.scripts
    )
    write_table(job.output[0], AUDIT_COLUMNS, rows)


def _apply_job_stages(job: Job[InductionConfig], scripts: Sequence[Script]) -> Repair:
    """The rule provides `params.stages`, `params.settings` by stage, and inputs `STAGE_INDEX`."""

    def prepare_calls(stage: Stage, inputs: Sequence[Script]) -> list[StageCall]:
        sources = (job.input[f"{stage.name}_{index}"] for index in range(len(stage.models)))
        models = [
            role.load_model(source) for role, source in zip(stage.models, sources, strict=True)
        ]
        return [StageCall(inputs, models, job.params.settings[stage.name])]

    return apply_stages(scripts, map(STAGES.resolve_entry, job.params.stages), prepare_calls)

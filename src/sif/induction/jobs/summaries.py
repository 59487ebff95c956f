"""Jobs that merge all jobs' results into the study's tables."""

from collections.abc import Mapping

from sif.induction.config import InductionConfig
from sif.induction.evaluation import merging, summary
from sif.induction.evaluation.audit import AUDIT_COLUMNS
from sif.induction.evaluation.user_metrics import resolve_metrics
from sif.induction.partial_order.evaluation import EDGE_SCORE_COLUMNS
from sif.io.files import StrPath
from sif.io.tables import write_table
from sif.models.hub.loading import get_model_directory, is_encoder_decoder
from sif.runs.job import Job


def write_study_tables(job: Job[InductionConfig]) -> None:
    output, metrics = job.output, resolve_metrics(job.params.metrics)
    rows = merging.merge_job_tables(job.input.scripts, job.input.scores, output, metrics)
    record_paths = dict(zip(job.params.local_lms, job.input.lms, strict=True))
    lm_kinds = _get_lm_kinds(job.params.kinds, record_paths)
    study_summary = summary.Summary(rows, job.params.critic_selected_tables, metrics)
    table4 = list(study_summary.build_table4(lm_kinds, job.input.published))
    table3 = summary.build_table3(table4, lm_kinds)
    write_table(output.table3, summary.list_table3_columns(metrics), table3)
    write_table(output.table4, summary.list_table4_columns(metrics), table4)
    write_table(output.comparisons, summary.COMPARISON_COLUMNS, study_summary.build_comparisons())
    accuracies = merging.read_classifier_accuracies(job.params.judges, job.input.curves)
    write_table(output.judges, merging.CLASSIFIER_COLUMNS, accuracies)
    audits = merging.read_labeled_rows(job.params.audits, job.input.audits)
    write_table(output.audit, ("method", *AUDIT_COLUMNS), merging.aggregate_audits(audits))
    edges = merging.read_labeled_rows(job.params.edges, job.input.edges)
    write_table(output.edges, ("seed", *EDGE_SCORE_COLUMNS), edges)


def write_novel_tables(job: Job[InductionConfig]) -> None:
    metrics = resolve_metrics(job.params.metrics)
    merging.merge_job_tables(job.input.scripts, job.input.scores, job.output, metrics)


def _get_lm_kinds(
    configured_kinds: Mapping[str, str], record_paths: Mapping[str, StrPath]
) -> dict[str, str]:
    """Each LM's value in the column `kind`, which identifies a row of the paper's Table 3."""
    lm_kinds = dict(configured_kinds)
    for name, path in record_paths.items():
        if is_encoder_decoder(get_model_directory(path)):
            lm_kinds[name] = f"{lm_kinds[name]} encoder-decoder".removeprefix("finetuned ")
    return lm_kinds

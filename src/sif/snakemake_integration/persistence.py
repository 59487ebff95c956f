"""A Snakemake persistence back end that detects changed params and inputs from receipts.

The receipts are stored in the run directory and contain content hashes, so copying the run,
changing a modification time or deleting `.snakemake/` reruns no job.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import snakemake.workflow
from snakemake.exceptions import WorkflowError
from snakemake.io import is_flagged
from snakemake.jobs import Job
from snakemake.logging import logger
from snakemake.persistence import NO_PARAMS_CHANGE, ParamsChange
from snakemake.persistence.file import FilePersistence

from sif.bundle import RESOURCES
from sif.config.root import WorkflowConfig
from sif.errors import SifError
from sif.io.files import open_output, remove_path
from sif.runs import edits, model_cards
from sif.runs.benchmarks import record_startup_time
from sif.runs.journal import State
from sif.runs.lock import lock_run
from sif.runs.paths import MODEL, SHEETS, RunDirectory
from sif.runs.receipts import JobSignature, Receipt, hash_content, read_receipt
from sif.runs.status import read_failure_cause
from sif.snakemake_integration import planning, progress
from sif.snakemake_integration.job_properties import get_training_directory, has_deletable_model
from sif.snakemake_integration.limits import limit_resources
from sif.snakemake_integration.patching import patch_attribute
from sif.snakemake_integration.preflight import is_preflight_process
from sif.snakemake_integration.slurm import restart

BACKEND_PARAMETERS = "nolock, dag, conda_prefix, singularity_prefix, shadow_prefix, warn_only, path"


def install_persistence(run: RunDirectory, config: WorkflowConfig) -> None:
    ReceiptPersistence.run, ReceiptPersistence.config = run, config
    patch_attribute(snakemake.workflow, "FilePersistence", BACKEND_PARAMETERS, ReceiptPersistence)
    database_parameters = f"{BACKEND_PARAMETERS}, db_url"
    patch_attribute(snakemake.workflow, "DbPersistence", database_parameters, ReceiptPersistence)


class ReceiptPersistence(FilePersistence):
    """Snakemake creates this after choosing the executor, and before building the DAG."""

    run: RunDirectory
    config: WorkflowConfig

    def __init__(self, nolock: bool, warn_only: bool, db_url: str = "", **options: Any) -> None:
        """With `nolock` or `warn_only`, the base class would replace the method `lock`."""
        super().__init__(**options)
        self._is_read_only = warn_only
        self._journal_version = self._get_journal_version()
        patch_attribute(self.dag, "clean", "only_temp, dryrun", self.delete_outputs)
        limit_resources(self.dag.workflow, self.config.model_jobs)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Snakemake holds this from building the DAG to the end of a run or a dry run."""
        if is_preflight_process():
            yield
            return
        with ExitStack() as stack:
            try:
                if not (self._is_read_only or self.dag.workflow.touch):
                    if not self.run.root.exists():
                        stack.callback(self._remove_unused_directory)
                    stack.enter_context(lock_run(self.run))
                    self._prepare_run_directory()
                self._report_edited_tables()
            except SifError as error:
                raise WorkflowError(str(error)) from None
            yield
        planning.write_plan_if_requested(self.dag, self.run, self.config)

    def cleanup_locks(self) -> None:
        """`--unlock`."""
        remove_path(self.run.lock)

    async def delete_outputs(self, only_temp: bool, dryrun: bool) -> None:
        """`--delete-all-output`. It keeps the sheets, and archives their keys and any edits."""
        with lock_run(self.run):
            for output in (output for job in self.dag.jobs for output in job.output):
                if only_temp or not Path(output).exists():
                    continue
                if Path(output).parent.name == SHEETS:
                    logger.info(f"Keeping the annotation sheet {output}")
                elif dryrun:
                    logger.info(f"Would delete {output}")
                else:
                    self.archive_protected_output(output)
                    logger.info(f"Deleting {output}")
                    remove_path(Path(output))

    def archive_protected_output(self, output: str) -> None:
        """Archive `output` if its job could not reproduce it, or if annotations refer to it."""
        if not Path(output).is_file():
            return
        receipt = read_receipt(self.run, output)
        # A rule that updates its output, as for a sheet, preserves the user's edits itself.
        if edits.is_modified(self.run, output) and not is_flagged(output, "update"):
            archive_path = edits.archive_output(self.run, Path(output), "edited")
            logger.warning(
                f"{output} was modified, and will be replaced. It is kept as {archive_path}"
            )
        elif (
            is_flagged(output, "archived") or "params" not in receipt or receipt.get("format") == 1
        ):
            edits.archive_output(self.run, Path(output), "earlier")

    def _prepare_run_directory(self) -> None:
        if self._get_journal_version() != self._journal_version:
            raise SifError(f"Another process modified {self.run.root}. Rerun the command.")
        restart.require_no_active_jobs(self.run)
        progress.start_journal(self.dag.workflow, self.run)
        with open_output(self.run.root / "README.md") as readme:
            readme.write((RESOURCES / "run_readme.md").read_text("utf-8"))

    def _remove_unused_directory(self) -> None:
        """If the preflight failed, `sif status` must not find an empty run."""
        files = set(filter(Path.is_file, self.run.root.rglob("*")))
        if files == {self.run.journal, self.run.root / "README.md"}:
            remove_path(self.run.root)

    def _get_journal_version(self) -> int:
        return self.run.journal.stat().st_mtime_ns if self.run.journal.exists() else 0

    def _report_edited_tables(self) -> None:
        forced_outputs = {
            path for job in filter(self.is_forced, self.dag.jobs) for path in job.output
        }
        edited_tables = edits.find_edited_tables(self.run)
        used_tables = [
            table for table in edited_tables if str(self.run.root / table) not in forced_outputs
        ]
        edits.check_edited_tables(self.run, used_tables)
        for table in used_tables:
            logger.warning(f"{self.run.root / table} was edited after its job wrote it.")

    def get_signature(self, job: Job) -> JobSignature:
        return JobSignature.from_job(self.run, dict(job.params.items()), job.input)

    def is_forced(self, job: Job) -> bool:
        return job.rule in self.dag.forcerules or not self.dag.forcefiles.isdisjoint(job.output)

    def is_current(self, job: Job) -> bool:
        """Whether all outputs of `job` exist, with receipts that match its params and inputs."""
        if not (job.output and all(Path(output).exists() for output in job.output)):
            return False
        return not (self._get_changed_params(job) or any(self.input_changed(job)))

    # Overrides of the methods that Snakemake calls.

    def params_changed(self, job: Job, file: str | None = None) -> ParamsChange:
        changed_keys = self._get_changed_params(job)
        if not changed_keys or self._is_output_assumed_unchanged(job):
            return NO_PARAMS_CHANGE
        recorded_params = self._read_receipts(job)[0].get("params", {})
        current_params = dict(job.params.items())
        recorded_entries, current_entries = (
            {f"{key}={params.get(key)}" for key in changed_keys}
            for params in (recorded_params, current_params)
        )
        return ParamsChange(recorded_entries, current_entries, set(job.output))

    def input_changed(self, job: Job, file: str | None = None) -> list[str]:
        # Snakemake checks for a missing output only if a pending job needs it. After a failed
        # job, none is pending: the outputs downstream still exist, with the earlier settings.
        if missing_outputs := [output for output in job.output if self._is_missing(output)]:
            self.dag.reason(job).missing_output.update(missing_outputs)
            return []
        receipts = self._read_receipts(job)
        if self._is_output_assumed_unchanged(job) and "inputs" not in receipts[0]:
            return []
        has_changed = receipts and any(map(self.get_signature(job).has_changed_inputs, receipts))
        is_corrupt = any(
            not edits.is_editable(output) and edits.is_modified(self.run, output)
            for output in job.output
        )
        return list(job.output) if has_changed or is_corrupt or self._is_model_missing(job) else []

    def input_checksums(self, job: Job, input_path: str) -> set[str]:
        """The current checksum, so that a newer modification time alone reruns nothing."""
        return {f"sha256:{hash_content(input_path)}"}

    def has_metadata(self, job: Job) -> bool:
        return True

    def has_outdated_metadata(self, job: Job) -> bool:
        return False

    async def incomplete(self, job: Job) -> list[str]:
        """A job writes its receipts last, so an interrupted job is detected as outdated."""
        return []

    def started(self, job: Job, external_jobid: str | None = None) -> None:
        """Snakemake's own records are never read, so none are written."""

    async def finished(self, job: Job) -> None:
        """Called after a failure too. In a shared allocation, later jobs then have not started."""
        if job.log:
            has_failed = read_failure_cause(Path(job.log[0]))
            state: State = "done" if self.is_current(job) else "failed" if has_failed else "waiting"
            progress.record_state(self.run, [job], state)
            if state == "done" and job.benchmark:
                startup_seconds = read_receipt(self.run, job.output[0]).get("startup_s")
                record_startup_time(Path(job.benchmark), startup_seconds)

    def _is_missing(self, output: str) -> bool:
        """A download that was deleted to save space is fetched again only if a job needs it."""
        is_complete_download = is_flagged(output, "directory") and read_receipt(self.run, output)
        return not (Path(output).exists() or is_complete_download)

    def _read_receipts(self, job: Job) -> list[Receipt]:
        """The receipts of the outputs that exist."""
        return [read_receipt(self.run, file) for file in job.output if Path(file).exists()]

    def _get_changed_params(self, job: Job) -> set[str]:
        if not (receipts := self._read_receipts(job)):
            return set()
        signature = JobSignature.from_job(self.run, dict(job.params.items()), ())
        return {key for receipt in receipts for key in signature.get_changed_params(receipt)}

    def _is_model_missing(self, job: Job) -> bool:
        if not (training_directory := get_training_directory(job)):
            return False
        model_directory = training_directory / MODEL
        if has_deletable_model(job):  # it is not needed while its consumers are current
            consumers = [
                dependent
                for dependent in self.dag.depending[job]
                if job.output.card in dependent.input
            ]
            is_needed = any(
                self.is_forced(consumer) or not self.is_current(consumer) for consumer in consumers
            )
            if not is_needed and (consumers or not model_directory.exists()):
                return False
        return not (
            model_directory.exists() and model_cards.is_model_usable(model_directory, job.output)
        )

    def _is_output_assumed_unchanged(self, job: Job) -> bool:
        """A dry run assumes that changed code writes the same training data as before."""
        if not self.dag.workflow.dryrun:
            return False
        if "code" not in (changed_keys := self._get_changed_params(job)):
            return False
        # A param that a receipt lacks was added by the code change.
        has_changed_settings = any(
            not receipt or changed_keys & receipt.get("params", {}).keys() - {"code"}
            for receipt in self._read_receipts(job)
        )
        downstream_jobs = self.dag.bfs(self.dag.depending, job)
        is_assumed_unchanged = not has_changed_settings and any(
            downstream_job.params.get("recipe") for downstream_job in downstream_jobs
        )
        if is_assumed_unchanged:
            _log_dry_run_notice()
        return is_assumed_unchanged


@cache
def _log_dry_run_notice() -> None:
    logger.info(
        "Not listed: the rules that prepare the models' data will run, since their code has "
        "changed. A model is trained again only if its data then differs."
    )

"""Running a job function in a rule's script: its log, its device and its receipts."""

import logging
import os
import platform
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TextIO

from tqdm import tqdm

from sif.config.base import CUDA_GRAPHS_VARIABLE, FAST_PATHS_VARIABLE
from sif.config.root import load_config
from sif.errors import SifError
from sif.io.files import remove_path
from sif.runs.job import START_TIME_VARIABLE, Job
from sif.runs.paths import RunDirectory
from sif.runs.receipts import JobSignature, store_config, write_receipt
from sif.startup import raise_gc_threshold
lazy from sif.models.device import get_device_config, require_gpu

log = logging.getLogger("sif")

JobFunction = Callable[[Job[Any]], None]


def run_job(snakemake: Any, function: JobFunction, echo_warnings: bool = False) -> NoReturn:
    """Call `function` and exit. With `echo_warnings`, Snakemake's output shows its warnings too."""
    raise_gc_threshold()
    tqdm.set_lock(threading.RLock())  # the default lock starts a process that outlives the job
    if echo_warnings:
        _add_console_handler(snakemake.log[0])
    log_file = _redirect_output(snakemake.log[0])
    threading.Thread(target=_terminate_with_parent, args=[os.getppid()], daemon=True).start()
    try:
        execute_job(snakemake, function)
    except Exception as error:
        cause = str(error)
        if not isinstance(error, SifError):
            traceback.print_exc(file=log_file)
            cause = f"{type(error).__name__}: {cause}"
        print(f"\nError: {' '.join(cause.splitlines())}", file=log_file, flush=True)
        os._exit(1)  # immediately, so that the cause is the log's last line
    sys.stdout.flush()
    os._exit(0)  # a normal exit takes a second to unload torch


def execute_job(snakemake: Any, function: JobFunction) -> None:
    """The receipts are removed first and written last, so an interrupted job is outdated."""
    job = create_job(snakemake)
    if not job.config.fast_paths:
        os.environ[FAST_PATHS_VARIABLE] = "false"
    if job.config.cuda_graphs != "auto":
        os.environ[CUDA_GRAPHS_VARIABLE] = str(job.config.cuda_graphs)
    for output in job.output:
        remove_path(job.run.get_receipt_path(output))
    metadata = {
        "config": store_config(job.run, job.config.model_dump(mode="json")),
        "host": platform.node(),
        "hardware": _select_device(snakemake, job.config.allow_cpu),
        "threads": snakemake.threads,
        "startup_s": round(
            time.time() - float(os.environ.get(START_TIME_VARIABLE, time.time())), 3
        ),
    }
    function(job)
    for output in job.output:
        write_receipt(job.run, output, job.signature, **metadata)
    remove_path(job.scratch_directory)


def create_job(snakemake: Any) -> Job[Any]:
    config = load_config(snakemake.config)
    run = RunDirectory.from_path(config.results)
    return Job(
        snakemake.rule,
        snakemake.input,
        snakemake.output,
        snakemake.params,
        snakemake.wildcards,
        config,
        JobSignature.from_job(run, dict(snakemake.params.items()), snakemake.input),
        run.get_scratch_directory(snakemake.log[0]),
    )


def _select_device(snakemake: Any, allow_cpu: bool) -> str:
    """Return the description of the hardware for the receipts."""
    if not snakemake.resources.get("gpu"):
        return platform.machine()
    if not allow_cpu:
        require_gpu()
    device = get_device_config()
    log.info("Running on %s: %s, %d threads.", platform.node(), device, snakemake.threads)
    return str(device)


def _terminate_with_parent(parent_pid: int) -> None:
    """An orphaned job could overwrite the outputs of the next run, which holds the lock."""
    while os.getppid() == parent_pid:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)


def _add_console_handler(log_path: str) -> None:
    handler = logging.StreamHandler(os.fdopen(os.dup(2), "w"))
    handler.setLevel(logging.WARNING)
    template = "Warning: %(message)s (%(log)s)"
    handler.setFormatter(logging.Formatter(template, defaults={"log": log_path}))
    log.addHandler(handler)


def _redirect_output(log_path: str) -> TextIO:
    """Send all output to the log. On a terminal, progress bars stay visible."""
    log_file = Path(log_path).open("a", buffering=1, encoding="utf-8")  # noqa: SIM115
    if sys.stderr.isatty():
        sys.stderr = os.fdopen(os.dup(2), "w")
    os.dup2(log_file.fileno(), 1)
    os.dup2(log_file.fileno(), 2)
    logging.basicConfig(stream=log_file, format="%(asctime)s %(message)s", force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    return log_file

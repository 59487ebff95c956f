"""`job_startup: worker`: run each rule's script in a fork of a process with preloaded libraries."""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from snakemake.benchmark import benchmarked
from snakemake.script import PythonScript

from sif.runs.job import START_TIME_VARIABLE
from sif.snakemake_integration import fork_server

BASE_MODULES = (
    *("snakemake.iocontainers", "snakemake.logging"),
    *("annotated_types", "pydantic.fields", "pydantic.main", "pydantic.types", "yaml"),
    *("networkx", "numpy.random", "numpy.typing", "psutil", "rapidfuzz", "regex", "sacrebleu"),
    *("scipy.special", "tqdm"),
)
MODEL_MODULES = (
    *BASE_MODULES,
    "peft",
    "torch._dynamo",  # optimizers import it on first use
    *(f"transformers.models.auto.{name}_auto" for name in ("modeling", "tokenization")),
    *(
        f"transformers.models.{name}.modeling_{name}"
        for name in ("bert", "gpt2", "llama", "roberta")
    ),
)
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Worker:
    """The client of one fork server, which starts on demand and restarts if it was killed.

    Libraries read their thread count on import, so each `thread_count` needs its own server.
    """

    def __init__(self, modules: Sequence[str], thread_count: int) -> None:
        self._modules, self._thread_count = modules, thread_count
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def connect(self) -> socket.socket:
        """Fork a job, and return the connection to it."""
        client_end, server_end = socket.socketpair()
        with self._lock, server_end:
            if self._process is None or self._process.poll() is not None:
                self._start_server()
            socket.send_fds(self._control, [b"j"], [server_end.fileno()])
        return client_end

    def _start_server(self) -> None:
        self._control, server_end = socket.socketpair()
        environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(self._thread_count))
        # Otherwise `torch.cuda.is_available` initializes the driver, which a fork cannot use.
        environment["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
        with server_end:
            descriptor = server_end.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-P", fork_server.__file__, str(descriptor), *self._modules],
                env=environment,
                pass_fds=[descriptor],
            )
        atexit.register(self._process.wait)
        atexit.register(self._process.kill)  # exit handlers run in reverse order


_workers: dict[tuple[Sequence[str], int], Worker] = {}


def execute_in_process(script: PythonScript, path: str, edit: bool = False) -> None:
    """Like `PythonScript.execute_script`, but with `exec`, so the job can poll Snakemake's PID."""
    command, environment = "exec {python:q} {path:q}", {START_TIME_VARIABLE: str(time.time())}
    script._execute_cmd(command, python=sys.executable, path=path, additional_envvars=environment)


def execute_in_worker(script: PythonScript, path: str, edit: bool = False) -> None:
    """Replaces `PythonScript.execute_script`. `path` is the script with Snakemake's preamble."""
    key = MODEL_MODULES if script.resources.get("gpu") else BASE_MODULES, script.threads
    start_time = time.time()
    environment = {"TMPDIR": script.resources.tmpdir, START_TIME_VARIABLE: str(start_time)}
    request = {"script": path, "environment": environment}
    exit_status = None
    with (
        suppress(ConnectionError),
        _workers.setdefault(key, Worker(*key)).connect() as connection,
        connection.makefile() as replies,
    ):
        connection.sendall(f"{json.dumps(request)}\n".encode())
        if process_id := int(replies.readline() or 0):
            record = script.bench_record
            with benchmarked(process_id, record) if record else nullcontext():
                reply = replies.readline()
            if record:
                record.running_time = time.time() - start_time  # includes the server's startup
            if reply:
                exit_status = int(reply)
            else:
                with suppress(ProcessLookupError):
                    os.kill(process_id, signal.SIGKILL)
    if exit_status is None:
        raise ChildProcessError(
            "The worker process ended before its job. Run again, or set `job_startup: process`."
        )
    if exit_status:
        raise subprocess.CalledProcessError(exit_status, path)

"""Starting Snakemake as a fork of a preloaded process, which saves seconds of imports in each run.

The jobs are forked from the same process, instead of from the workers that Snakemake would start.
Tests of the workers themselves, or of variables that libraries read on import, use a subprocess.
"""

import json
import os
import runpy
import socket
import sys
from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

SNAKEMAKE_MODULES = ("snakemake.cli", "snakemake.benchmark", "snakemake.executors.local")
LIBRARIES = ("sacrebleu", "scipy.stats", "openai.resources", "tabulate")


@cache
def get_server(has_torch):
    from sif.snakemake_integration import worker

    modules = (*worker.MODEL_MODULES, "matplotlib.figure") if has_torch else worker.BASE_MODULES
    server = worker.Worker((*modules, *SNAKEMAKE_MODULES, *LIBRARIES), thread_count=1)
    with patch.dict(os.environ, HF_HUB_OFFLINE="1"):
        server._start_server()
    return server


@contextmanager
def start_snakemake(arguments, directory, environment, log_path, has_torch):
    """Yield the PID, which is also its group ID, and a function that waits for the exit status."""
    launch_arguments = [list(map(str, arguments)), str(directory), environment, str(log_path)]
    request = {"script": __file__, "environment": {"LAUNCH": json.dumps(launch_arguments)}}
    with get_server(has_torch).connect() as connection, connection.makefile() as replies:
        connection.settimeout(900)
        connection.sendall(f"{json.dumps(request)}\n".encode())
        yield int(replies.readline()), lambda: int(replies.readline())


def start_shared_server(server_path):
    """Fork the jobs' server before any of `sif` is imported, and make every worker use it."""
    server = runpy.run_path(server_path)
    control, server_end = socket.socketpair()
    if not os.fork():
        control.close()
        server["run_server"](server_end)
    server_end.close()

    from sif.snakemake_integration.worker import Worker

    Worker._start_server = lambda worker: setattr(worker, "_control", control)


def main():
    arguments, directory, environment, log_path = json.loads(os.environ["LAUNCH"])
    os.setsid()
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor in (1, 2):
        os.dup2(os.open(log_path, os.O_WRONLY | os.O_APPEND), descriptor)
    sys.path.insert(0, environment["PYTHONPATH"])
    sys.dont_write_bytecode = False
    start_shared_server(f"{environment['PYTHONPATH']}/sif/snakemake_integration/fork_server.py")
    sys.argv = ["snakemake", *arguments]
    try:
        sys.modules["snakemake.cli"].main()
    except SystemExit as exit_request:
        sys.stdout.flush()
        os._exit(exit_request.code)


if __name__ == "__main__":
    main()

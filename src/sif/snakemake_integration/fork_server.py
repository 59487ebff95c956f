"""The worker process: imports libraries once, and forks a child for each job.

Usage: python fork_server.py CONTROL_DESCRIPTOR [MODULE...]

It imports nothing from `sif`, so each job loads the current source. Its only channel is an
inherited socket pair, which no other process can open. It exits when that socket closes.

For each job, the client sends a socket over the control socket, and one line of JSON over that
socket. The server replies with two lines: the child's process ID, and later its exit status.
"""

import gc
import json
import os
import runpy
import signal
import socket
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn


def serve_jobs(control: socket.socket) -> socket.socket | None:
    """Return the job's connection in each forked child, and None in the server when it ends."""
    connections: dict[int, socket.socket] = {}

    def report_exits(*_: object) -> None:
        """Reentrant: another SIGCHLD can interrupt it, so it keeps no list of process IDs."""
        with suppress(ChildProcessError):  # no child is left
            while (result := os.waitpid(-1, os.WNOHANG))[0]:
                process_id, status = result
                if connection := connections.pop(process_id, None):
                    with connection:
                        send_number(connection, os.waitstatus_to_exitcode(status))

    while True:
        signal.signal(signal.SIGCHLD, report_exits)
        report_exits()
        if not (descriptors := socket.recv_fds(control, 1, 1)[1]):
            return None
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        connection = socket.socket(fileno=descriptors[0])
        if not (process_id := os.fork()):
            for inherited_socket in (control, *connections.values()):
                inherited_socket.close()
            return connection
        connections[process_id] = connection
        send_number(connection, process_id)


def send_number(connection: socket.socket, number: int) -> None:
    with suppress(OSError):  # the client has exited
        connection.sendall(b"%d\n" % number)


def run_script(connection: socket.socket) -> NoReturn:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with connection, connection.makefile() as stream:
        request = json.loads(stream.readline())
    os.environ.update(request["environment"])
    runpy.run_path(request["script"], run_name="__main__")
    sys.exit()


def run_server(control: socket.socket, modules: Sequence[str] = ()) -> NoReturn:
    # Ctrl-C and Slurm signal every process. The server must outlive a job that saves a checkpoint.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    gc.disable()
    for module in modules:
        import_module(module)
    gc.freeze()  # a collection in a child would copy every page that holds an object
    gc.enable()
    # BLAS starts idle threads on import, and registers its own fork handlers.
    warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
    if connection := serve_jobs(control):
        run_script(connection)
    os._exit(0)  # a normal exit takes a second to unload torch


if __name__ == "__main__":
    run_server(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])

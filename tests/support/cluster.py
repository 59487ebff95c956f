"""A real Slurm on loopback: one node with four dummy GPUs, all its state in one directory."""

import os
import shutil
import socket
import stat
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

SEARCH_PATH = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
PROGRAMS = ("munged", "mungekey", "slurmctld", "slurmd", "sbatch")
ACCOUNTING_PROGRAMS = ("slurmdbd", "mariadbd", "mariadb-install-db")
GPU = "a100-80gb"
PARTITIONS = (
    "main Default=YES",
    "short MaxTime=10",
    "urgent PriorityTier=2",
    "restricted DenyQos=normal",
)


def wait_until(condition, description, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {description}"
        time.sleep(0.1)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def write_settings(path, **settings):
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    path.chmod(0o600)


class Cluster:
    def __init__(self, directory, daemons):
        self.directory, self.daemons = directory, daemons
        self.env = {"SLURM_CONF": str(directory / "slurm.conf"), "PATH": SEARCH_PATH}

    def run_command(self, *command):
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout

    def configure_workspace(self, workspace):
        workspace.env["SLURM_CONF"] = self.env["SLURM_CONF"]

    @contextmanager
    def apply_qos_limits(self, **limits):
        """Apply `limits` to the QOS of every job."""
        modify_command = "sacctmgr", "--immediate", "modify", "qos", "normal", "set"
        assert self.run_command(
            *modify_command, *(f"{name}={value}" for name, value in limits.items())
        )
        try:
            yield
        finally:
            self.run_command(*modify_command, *(f"{name}=-1" for name in limits))

    def start_daemon(self, *command, **env):
        log = self.daemons.enter_context((self.directory / f"{command[0]}.log").open("w"))
        daemon = subprocess.Popen(command, env=self.env | env, stdout=log, stderr=log)
        self.daemons.callback(daemon.wait)
        self.daemons.callback(daemon.terminate)

    def start_daemons(self, accounting, min_job_age):
        directory, host = self.directory, socket.gethostname().partition(".")[0]
        for name in ("state", "spool"):
            (directory / name).mkdir()
        for index in range(4):
            os.mknod(
                directory / f"gpu{index}", stat.S_IFCHR | 0o666, Path(os.devnull).stat().st_rdev
            )
        write_settings(directory / "gres.conf", Name=f"gpu Type={GPU} File={directory}/gpu[0-3]")

        self.run_command("mungekey", "--create", f"--keyfile={directory}/key")
        file_options = (f"--{name}-file={directory}/{name}" for name in ("key", "pid", "seed"))
        self.start_daemon(
            "munged", "--foreground", "--force", f"--socket={directory}/munge", *file_options
        )
        wait_until((directory / "munge").exists, "munged")

        auth_settings = {"AuthInfo": f"socket={directory}/munge", "SlurmUser": "root"}
        database_port = find_free_port()
        accounting_settings = {
            "AccountingStorageType": "accounting_storage/slurmdbd",
            "AccountingStorageHost": "127.0.0.1",
            "AccountingStoragePort": database_port,
            "AccountingStoragePass": directory / "munge",
            "AccountingStorageTRES": "gres/gpu",
            "AccountingStorageEnforce": "limits,qos",
        }
        write_settings(
            directory / "slurm.conf",
            **auth_settings,
            **(accounting_settings if accounting else {}),
            ClusterName="sif",
            CommunicationParameters="NoCtldInAddrAny,NoInAddrAny",
            SlurmctldHost=f"{host}(127.0.0.1)",
            SlurmctldPort=find_free_port(),
            SlurmdPort=find_free_port(),
            SlurmctldPidFile=directory / "slurmctld.pid",
            SlurmdPidFile=directory / "slurmd.pid",
            StateSaveLocation=directory / "state",
            SlurmdSpoolDir=directory / "spool",
            MinJobAge=min_job_age,
            ProctrackType="proctrack/linuxproc",
            SelectType="select/cons_tres",
            SelectTypeParameters="CR_CPU_Memory",
            SchedulerParameters="sched_interval=1,batch_sched_delay=0",
            SlurmdParameters="config_overrides",  # accept CPUs and memory that the host lacks
            GresTypes="gpu",
            NodeName=f"{host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=100000 Gres=gpu:{GPU}:4",
            PreemptType="preempt/partition_prio",
            PreemptMode="CANCEL",
            PartitionName="\nPartitionName=".join(f"{entry} Nodes=ALL" for entry in PARTITIONS),
        )
        if accounting:
            self.start_accounting(auth_settings, database_port)
        self.start_daemon("slurmctld", "-D")
        self.start_daemon("slurmd", "-D")
        wait_until(
            lambda: self.run_command("sinfo", "--noheader", "--format=%t") == "idle\n", "the node"
        )

    def start_accounting(self, auth_settings, port):
        directory = self.directory
        database_options = ("--no-defaults", "--user=root", f"--datadir={directory}/database")
        self.run_command("mariadb-install-db", *database_options)
        self.start_daemon(
            "mariadbd", *database_options, "--skip-networking", f"--socket={directory}/sql"
        )
        wait_until((directory / "sql").exists, "the database")
        write_settings(
            directory / "slurmdbd.conf",
            **auth_settings,
            CommunicationParameters="NoInAddrAny",
            DbdHost="localhost",
            DbdAddr="127.0.0.1",
            DbdPort=port,
            PidFile=directory / "slurmdbd.pid",
            StorageType="accounting_storage/mysql",
            StorageUser="root",
        )
        self.start_daemon("slurmdbd", "-D", MYSQL_UNIX_PORT=str(directory / "sql"))
        wait_until(lambda: self.run_command("sacctmgr", "list", "cluster"), "slurmdbd")
        self.run_command("sacctmgr", "--immediate", "add", "cluster", "sif")


@contextmanager
def start_cluster(accounting, min_job_age=300):
    required_programs = (*PROGRAMS, *(ACCOUNTING_PROGRAMS if accounting else ()))
    if missing_programs := [
        name for name in required_programs if not shutil.which(name, path=SEARCH_PATH)
    ]:
        pytest.skip(f"Slurm is not installed: no {', '.join(missing_programs)} (see .ci/run)")
    if os.geteuid() != 0:
        pytest.skip(f"the test Slurm requires root, but the effective UID is {os.geteuid()}")
    with tempfile.TemporaryDirectory(prefix="slurm") as directory, ExitStack() as daemons:
        cluster = Cluster(Path(directory), daemons)
        cluster.start_daemons(accounting, min_job_age)
        try:
            yield cluster
        finally:
            cluster.run_command("scancel", "--user=root")
            wait_until(lambda: not cluster.run_command("squeue", "--noheader"), "the jobs to end")

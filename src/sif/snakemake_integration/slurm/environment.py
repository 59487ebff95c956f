"""Preserving and unsetting the environment variables that affect Slurm's commands."""

import os

import snakemake_executor_plugin_slurm as plugin

from sif.snakemake_integration.patching import patch_attribute

FILTER_PREFIXES = ("SQUEUE_", "SINFO_", "SCANCEL_")  # SQUEUE_PARTITION, for example, hides jobs
CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER")


def prepare_environment() -> None:
    """Unset variables with `FILTER_PREFIXES`, and make the plugin preserve `CLUSTER_VARIABLES`."""
    for name in [name for name in os.environ if name.startswith(FILTER_PREFIXES)]:
        del os.environ[name]
    cluster_variables = {name: os.environ[name] for name in CLUSTER_VARIABLES if name in os.environ}

    def delete_allocation_variables() -> None:
        original_function()
        os.environ.update(cluster_variables)

    original_function = patch_attribute(
        plugin, "delete_slurm_environment", "", delete_allocation_variables
    )

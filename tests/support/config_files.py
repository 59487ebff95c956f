"""Building configs as Snakemake merges them."""

import yaml
from snakemake.utils import update_config

from sif.bundle import ROOT
from sif.config.root import load_config


def merge_configs(name="config", **overrides):
    config = yaml.safe_load((ROOT / "config/config.yaml").read_text())
    update_config(config, yaml.safe_load((ROOT / f"config/{name}.yaml").read_text()))
    update_config(config, overrides)
    return load_config(config)

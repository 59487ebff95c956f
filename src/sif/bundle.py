"""Paths of the workflow and its resources: in the package for a wheel, else in the checkout."""

from pathlib import Path

PACKAGE = Path(__file__).parent
ROOT = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parents[1]
RESOURCES = ROOT / "resources"

PRESETS = {
    "quickstart": "quickstart.yaml",
    "cpu": "cpu.yaml",
    "table4": "table4.yaml",
    "full": "config.yaml",
}

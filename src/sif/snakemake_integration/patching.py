"""Replacing attributes of Snakemake and its plugins where no public interface exists."""

import inspect
from importlib.metadata import version
from typing import Any

from snakemake.exceptions import WorkflowError

TESTED_VERSIONS = {"snakemake": "9.27.2", "snakemake-executor-plugin-slurm": "2.8.0"}

_original_attributes: dict[tuple[int, str], tuple[object, Any]] = {}


def patch_attribute(owner: object, name: str, parameters: str, replacement: object) -> Any:
    """Replace `owner.name` after `require_signature`, and return the unpatched attribute."""
    if (key := (id(owner), name)) not in _original_attributes:
        require_signature(owner, name, parameters)
        _original_attributes[key] = owner, getattr(owner, name)  # the reference keeps the ID unique
    setattr(owner, name, replacement)
    return _original_attributes[key][1]


def require_signature(owner: object, name: str, parameters: str) -> None:
    """Raise unless `owner.name` is a callable with these comma-separated parameter names."""
    attribute = getattr(owner, name, None)
    if not callable(attribute):
        mismatch = "is missing"
    elif (actual_parameters := ", ".join(inspect.signature(attribute).parameters)) != parameters:
        mismatch = f"has the parameters ({actual_parameters}) instead of ({parameters})"
    else:
        return
    owner_name = getattr(owner, "__name__", type(owner).__name__)
    installed_versions = " and ".join(
        f"{package} {version(package)}" for package in TESTED_VERSIONS
    )
    requirements = " ".join(map("==".join, TESTED_VERSIONS.items()))
    raise WorkflowError(
        f"sif is incompatible with {installed_versions}: `{owner_name}.{name}` {mismatch}. "
        f"Install the tested versions: pip install {requirements}"
    )

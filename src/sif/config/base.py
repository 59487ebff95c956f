"""The base class and field types of the config's sections."""

import difflib
import operator
from collections.abc import Mapping
from functools import reduce
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    model_validator,
)

NAME_PATTERN = r"[A-Za-z0-9][\w.\-]*"  # names become parts of paths
FAST_PATHS_VARIABLE = "SIF_FAST_PATHS"  # the environment variable for `fast_paths`
CUDA_GRAPHS_VARIABLE = "SIF_CUDA_GRAPHS"  # the environment variable for `cuda_graphs`

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Fraction = Annotated[float, Field(ge=0, le=1)]


def wrap_in_list(value: object) -> object:
    """`--config folds=1` means `folds=[1]`."""
    return [value] if isinstance(value, str | int) else value


def remove_duplicates(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


NON_EMPTY_SELECTION = (
    Field(min_length=1),
    BeforeValidator(wrap_in_list),
    AfterValidator(remove_duplicates),
)
Names = Annotated[list[Name], *NON_EMPTY_SELECTION]
Integers = Annotated[list[NonNegativeInt], *NON_EMPTY_SELECTION]


class ConfigSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        for key in values:
            if key not in cls.model_fields:
                close_matches = difflib.get_close_matches(str(key), cls.model_fields, 1)
                hint = (
                    f"Did you mean `{close_matches[0]}`?"
                    if close_matches
                    else "See config/README.md."
                )
                raise ValueError(f"unknown key `{key}`. {hint}")
        # Snakemake parses `null` on the command line as a string.
        return {key: None if value == "null" else value for key, value in values.items()}

    def to_params(self) -> dict[str, Any]:
        """Return the settings that determine whether a job reruns.

        Defaults are omitted, so that a release that adds a setting retrains nothing. `model` is
        omitted because the model's revision identifies it.
        """
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"model"})


def get_config_value(config: Mapping[str, Any], key: str) -> Any:
    """Look up a dotted `key`, such as `sampling.top_k`."""
    return reduce(operator.getitem, key.split("."), config)

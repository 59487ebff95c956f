"""The whole config, composed of each study's keys."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import ValidationError

from sif.config.base import NON_EMPTY_SELECTION, ConfigSection
from sif.connectives.config import ConnectivesConfig
from sif.errors import SifError
from sif.induction.config import InductionConfig


class UrlConfig(ConfigSection):
    descript: str
    convai2: str
    reddit: str
    omics: str


class WorkflowConfig(ConnectivesConfig, InductionConfig):
    studies: Annotated[list[Literal["induction", "connectives"]], *NON_EMPTY_SELECTION]
    """The studies to run when the command names no target."""
    urls: UrlConfig


def list_string_keys() -> list[str]:
    """Return the top-level keys that take a string, such as a path."""
    annotations = {key: field.annotation for key, field in WorkflowConfig.model_fields.items()}
    return [
        key
        for key, annotation in annotations.items()
        if str in (get_args(annotation) if get_origin(annotation) is Union else [annotation])
    ]


def load_config(values: Mapping[str, Any]) -> WorkflowConfig:
    try:
        return WorkflowConfig.model_validate(values)
    except ValidationError as validation_error:
        messages = [
            f"{'.'.join(map(str, error['loc'])) or 'config'}: "
            + error["msg"].removeprefix("Value error, ")
            for error in validation_error.errors()
        ]
        raise SifError("\n  ".join(["The config is not valid.", *messages])) from None

"""Stage and model declarations, and a registry that also resolves `module:function`."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol

from sif.config.base import get_config_value
from sif.errors import SifError

type Reference = str | Callable[..., Any]
"""A registered name, `module:function`, or the function itself."""


@dataclass(frozen=True)
class ModelRole:
    """A model that a stage or a metric needs."""

    loader: Callable[[Any], Any]
    """Takes a model card or a pretrained model's record, and returns the stage's argument."""
    config_key: str
    """The key that names the pretrained model. If its value is null, the argument is None."""
    trained_name: str | None = None
    """If the run trains this model, the name of its directory."""

    def load_model(self, source: object) -> Any:
        return self.loader(source) if source else None


@dataclass(frozen=True)
class Stage:
    """One post-processing step: `function(items, *models, **settings)`."""

    name: str
    """The name of its rule, and its entry in a method's list of stages."""
    table: str
    """The name of its TSV, and its value in the column `stage`."""
    function: Callable[..., Any]
    models: tuple[ModelRole, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    """The config key for each keyword argument. If its value is null, the default applies."""
    selects: bool = False
    """Whether it keeps a subset of the samples. If so, the method samples a larger pool."""

    @property
    def callables(self) -> list[Callable[..., Any]]:
        """The functions whose source determines the stage's result."""
        return [self.function, *(role.loader for role in self.models)]

    def get_settings(self, config: Mapping[str, Any]) -> dict[str, Any]:
        values = {keyword: get_config_value(config, key) for keyword, key in self.settings.items()}
        return {keyword: value for keyword, value in values.items() if value is not None}


class NamedEntry(Protocol):
    @property
    def name(self) -> str: ...


class Registry[Entry: NamedEntry](dict[str, Entry]):
    """Built-in entries by name. `wrap_function(name, function)` makes user-defined entries."""

    def __init__(
        self,
        entry_type: type[Entry],
        entries: Iterable[Entry],
        wrap_function: Callable[[str, Callable[..., Any]], Entry] | None = None,
    ) -> None:
        super().__init__((entry.name, entry) for entry in entries)
        self._entry_type, self._wrap_function = entry_type, wrap_function

    def resolve_entry(self, reference: Reference) -> Entry:
        """`module:name` may also refer to a complete entry, such as a `Stage` with models."""
        type_name = self._entry_type.__name__.lower()
        target: Any = reference
        if isinstance(reference, str):
            if reference in self:
                return self[reference]
            if ":" not in reference:
                raise SifError(
                    f"There is no {type_name} `{reference}`. Choose from {', '.join(self)}, or "
                    "pass `module:function`."
                )
            target = import_object(reference)
        if isinstance(target, self._entry_type):
            return target
        if not (callable(target) and self._wrap_function):
            raise SifError(f"`{reference}` is not a function, so it cannot be a {type_name}.")
        default_name = getattr(target, "__name__", type_name).strip("<>")
        name = reference.rpartition(":")[2] if isinstance(reference, str) else default_name
        return self._wrap_function(name, target)


def import_object(reference: str) -> Any:
    """Import `module:name` from an installed package, or else from the working directory."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return resolve_name(reference)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise SifError(
            f"Cannot import `{reference}`: {error}. The module must be installed, on PYTHONPATH, "
            "or in the working directory."
        ) from None


def list_role_models(roles: Iterable[ModelRole], config: Mapping[str, Any]) -> list[str]:
    """The pretrained models that `config` assigns to `roles`."""
    return [name for role in roles if (name := get_config_value(config, role.config_key))]

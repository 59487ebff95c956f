"""The inputs, outputs and params of the rule that writes a page. It imports no plotting code."""

import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from sif.io.files import StrPath
from sif.report.columns import TEMPLATE_DIRECTORY
from sif.report.sections import COST, PathsByName, Plot, SectionBuilder, SectionSpec


@dataclass(frozen=True)
class PageSpec:
    rule: str
    directory: Path
    sections: Sequence[SectionSpec]

    @property
    def html_path(self) -> Path:
        return self.directory / "report.html"

    @property
    def cost_path(self) -> Path:
        return self.directory / "cost.tsv"

    @property
    def setup_path(self) -> Path:
        return self.directory / "setup.tsv"

    @property
    def plot_directory(self) -> Path:
        return self.directory / "plots"

    @property
    def plots(self) -> list[Plot]:
        return [*(plot for section in self.sections for plot in section.plots), Plot(COST)]

    @property
    def builders(self) -> list[SectionBuilder]:
        return [section.builder for section in self.sections]

    def get_plot_path(self, plot: Plot, file_format: str) -> str:
        return (self.plot_directory / f"{plot.name}.{file_format}").as_posix()

    def get_inputs(self, run_root: Path) -> dict[str, list[str]]:
        """The rule's named inputs. They include the templates of this page's studies only."""
        inputs: dict[str, Iterable[StrPath]] = {
            "curves": (
                run_root / path
                for plot in self.plots
                for paths in plot.curve_paths.values()
                for path in paths
            ),
            "templates": [
                path
                for subdirectory in ("", *(section.study for section in self.sections))
                for path in sorted((TEMPLATE_DIRECTORY / subdirectory).iterdir())
                if path.is_file()
            ],
        }
        for section in self.sections:
            inputs |= {**section.table_paths, **section.file_paths}
        return {name: list(map(str, paths)) for name, paths in inputs.items()}

    def to_params(self) -> list[dict[str, Any]]:
        """The sections as JSON. They refer to inputs by name, so a moved run stays up to date."""
        return [
            {
                "study": section.study,
                "builder": f"{section.builder.__module__}:{section.builder.__qualname__}",
                "setup_rows": list(section.setup_rows),
                "tables": list(section.table_paths),
                "files": list(section.file_paths),
                "plots": list(map(asdict, section.plots)),
            }
            for section in self.sections
        ]

    @classmethod
    def from_params(
        cls, rule: str, directory: Path, params: Iterable[Mapping[str, Any]], inputs: PathsByName
    ) -> Self:
        """The inverse of `to_params` and `get_inputs`. It imports only these sections' builders."""
        sections = [
            SectionSpec(
                study=section["study"],
                builder=pkgutil.resolve_name(section["builder"]),
                setup_rows=section["setup_rows"],
                table_paths={name: inputs[name] for name in section["tables"]},
                file_paths={name: inputs[name] for name in section["files"]},
                plots=[Plot(**fields) for fields in section["plots"]],
            )
            for section in params
        ]
        return cls(rule, directory, sections)

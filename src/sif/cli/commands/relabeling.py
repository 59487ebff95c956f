"""`sif relabel`."""

from collections.abc import Mapping, Sequence

from sif.errors import SifError
from sif.io.files import StrPath
lazy from sif.cli.commands.arguments import Table
lazy from sif.connectives.stages.relabeling import RELABELED_COLUMNS
lazy from sif.connectives.trained_run import load_relabeler


def relabel_texts(
    columns: Sequence[str],
    rows: Sequence[Mapping[str, str]],
    results: StrPath | None,
    threshold: float | None,
) -> Table:
    if conflicts := [name for name in RELABELED_COLUMNS if name in columns]:
        raise SifError(f"The input already has the output column `{conflicts[0]}`. Rename it.")
    relabeled_texts = load_relabeler(results, threshold)(rows)
    output_rows = (
        {**row, **text.to_fields()} for row, text in zip(rows, relabeled_texts, strict=True)
    )
    return [*columns, *RELABELED_COLUMNS], output_rows

"""The accuracy of a run's methods on labeled sentences, with replacement but no resampling.

python benchmarks/labelled_connectives.py LABELS.tsv RUN

The table has `generator`, `prompt`, a `sentence` with a blank, its `connective`, and the columns
`label_1`, `label_2` and so on.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from sif.connectives.evaluation.agreement import BLANK, get_item_id
from sif.connectives.evaluation.gains import GAIN_COLUMNS, compute_gains
from sif.connectives.stages.correction import relabel_by_argmax, relabel_by_threshold
from sif.connectives.stages.prediction import build_ensemble
from sif.induction.config import load_default_config
from sif.io.tables import Record, group_rows, print_table, read_table
from sif.models.classifier import load_classifier


def score_predictors(labels_path: str, run_path: str) -> Iterator[Record]:
    rows = [
        {**row, "text": row["sentence"].replace(BLANK, row["connective"])}
        for row in read_table(labels_path, ("generator", "prompt", "sentence", "connective"))
    ]
    answers = {
        get_item_id(row): [row[key] for key in row if key.startswith("label_")] for row in rows
    }
    study_config = load_default_config()["connectives"]
    thresholds = {key: study_config[key] for key in ("replace_below", "resample_below")}
    posts_predictor, dialogues_predictor, refined_predictor = (
        load_classifier(
            Path(run_path, "connectives/predictors", name, "seed_1/model")
        ).predict_probabilities
        for name in ("posts", "dialogues", "refined")
    )
    for name, relabeled_fields in {
        "posts": relabel_by_argmax(rows, posts_predictor),
        "dialogues": relabel_by_argmax(rows, dialogues_predictor),
        "refined": relabel_by_threshold(
            rows, build_ensemble([refined_predictor, posts_predictor]), **thresholds
        ),
    }.items():
        corrected_rows = [
            {"after": row["connective"], **row, **fields}
            for row, fields in zip(rows, relabeled_fields, strict=True)
        ]
        for (generator,), generator_rows in group_rows(corrected_rows, ["generator"]).items():
            yield from (
                {"predictor": name, "generator": generator, **gain}
                for gain in compute_gains(generator_rows, answers)
            )


if __name__ == "__main__":
    print_table(
        sys.stdout, ("predictor", "generator", *GAIN_COLUMNS), score_predictors(*sys.argv[1:])
    )

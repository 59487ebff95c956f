"""A joint classifier's accuracy on the validation examples that the SIF authors released.

python benchmarks/joint_judge.py RUN/induction/judges/joint/fold_1/seed_1/model 1 SIF_RELEASE
"""

import sys

import numpy as np

from sif.induction.stages.joint.model import JointClassifier
from sif.induction.stages.paper.examples import EXAMPLE_COLUMNS, build_classifier_input
from sif.io.tables import Record, print_table, read_table


def compute_accuracy(
    classifier: JointClassifier, task: str, fold: str, release_directory: str
) -> Record:
    *text_columns, label_column = EXAMPLE_COLUMNS[task]
    rows = read_table(
        f"{release_directory}/validation_{task}.tsv", ("fold", *EXAMPLE_COLUMNS[task])
    )
    rows = [row for row in rows if row["fold"] == fold]
    probabilities = classifier.predict_probabilities(
        [build_classifier_input(*(row[column] for column in text_columns)) for row in rows]
    )
    is_correct = probabilities.argmax(axis=1) == [int(row[label_column]) for row in rows]
    return {"question": task, "examples": len(rows), "accuracy": 100 * np.mean(is_correct)}


if __name__ == "__main__":
    model_directory, fold, release_directory = sys.argv[1:]
    classifier = JointClassifier.from_directory(model_directory)
    rows = (compute_accuracy(classifier, task, fold, release_directory) for task in EXAMPLE_COLUMNS)
    print_table(sys.stdout, ("question", "examples", "accuracy"), rows)

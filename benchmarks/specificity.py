"""The rank correlation of `SpecificityScorer` with the specificity levels of Ko et al. (2019).

python benchmarks/specificity.py TRAINING_DIALOGUES specificity_levels.tsv
"""

import sys

from scipy.stats import spearmanr

from sif.connectives.data.dialogues import read_dialogues
from sif.connectives.generation.specificity import SpecificityScorer
from sif.io.tables import read_table

if __name__ == "__main__":
    scorer = SpecificityScorer(
        [text for dialogue in read_dialogues(sys.argv[1]) for text in dialogue[1:]]
    )
    rows = list(read_table(sys.argv[2], ("response", "level")))
    reference_levels = [row.get_number("level") for row in rows]
    for name, get_score in (("idf", scorer.get_level), ("length", lambda text: len(text.split()))):
        scores = [get_score(row["response"]) for row in rows]
        print(f"{name}\t{spearmanr(scores, reference_levels)[0]:.3f}")

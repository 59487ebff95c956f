"""The change rate of `sif relabel` on human text, and its restoration rate after a random swap.

python benchmarks/relabeling.py valid_self_original_no_cands.txt edina_dr.tsv GUM.conllu [RESULTS]
"""

import argparse
import sys
from collections.abc import Iterator

import gum

from sif.connectives.data.dialogues import read_dialogues
from sif.connectives.evaluation.audit import (
    AUDIT_COLUMNS,
    AuditCase,
    audit_relabeler,
    find_audit_cases,
)
from sif.connectives.extraction.spans import ConnectiveSpan
from sif.connectives.relations import CONNECTIVES
from sif.connectives.trained_run import load_relabeler
from sif.io.tables import print_table, read_table
from sif.seeds import make_rng

PERSONACHAT_TEXT_COUNT = 1000


def read_personachat_cases(path: str) -> list[AuditCase]:
    dialogues = read_dialogues(path)
    turns = (
        pair for dialogue in dialogues for pair in zip(("", *dialogue), dialogue, strict=False)
    )
    return find_audit_cases(
        [{"prompt": prompt, "text": text} for prompt, text in turns], PERSONACHAT_TEXT_COUNT
    )


def read_edina_cases(path: str) -> Iterator[AuditCase]:
    """Yield the data set's connectives, whether or not the extractor finds them."""
    for row in read_table(path, ("original_utt_prev", "arg1", "connective", "arg2")):
        left, word, right = (row[column].strip() for column in ("arg1", "connective", "arg2"))
        if word.lower() in CONNECTIVES:
            span = ConnectiveSpan(len(left) + 1, len(left) + 1 + len(word), word.lower())
            yield {"prompt": row["original_utt_prev"], "text": f"{left} {word} {right}"}, span


def read_gum_cases(path: str) -> list[AuditCase]:
    """Return each gold connective of the lexicon, whether or not the extractor finds it."""
    return [(row, span) for row, spans in gum.read_sentences(path) for span in spans]


def sample_cases(cases: list[AuditCase], case_count: int | None) -> list[AuditCase]:
    return make_rng("sample").sample(cases, min(case_count, len(cases))) if case_count else cases


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("dialogues", "edina_dr", "gum_dev"):
        parser.add_argument(name)
    parser.add_argument("results", nargs="?")
    parser.add_argument("--cases", type=int, help="cases per data set; default: all")
    args = parser.parse_args()
    relabeler = load_relabeler(args.results)
    cases_by_set = {
        "PersonaChat": read_personachat_cases(args.dialogues),
        "Edina-DR": list(read_edina_cases(args.edina_dr)),
        "GUM": read_gum_cases(args.gum_dev),
    }
    rows = (
        {"data": name, **row}
        for name, cases in cases_by_set.items()
        for row in audit_relabeler(
            sample_cases(cases, args.cases), relabeler, seed=1, whole_lexicon=name == "GUM"
        )
    )
    print_table(sys.stdout, ("data", *AUDIT_COLUMNS), rows)

"""Precision and recall of both connective extractors on GUM's gold connectives.

python benchmarks/extraction.py eng.pdtb.gum_dev.conllu
"""

import sys
from collections.abc import Iterator

import gum

from sif.connectives.extraction.clauses import find_clause_connectives
from sif.connectives.extraction.spans import find_first_connective
from sif.connectives.relations import CONNECTIVES, LEXICON
from sif.io.tables import print_table

EXTRACTORS = [
    ("paper", lambda text: filter(None, [find_first_connective(text)]), CONNECTIVES),
    ("refined", find_clause_connectives, CONNECTIVES),
    ("refined", find_clause_connectives, LEXICON),
]


def score_extractors(path: str) -> Iterator[dict[str, object]]:
    sentences = list(enumerate(gum.read_sentences(path)))
    for method, extract_spans, connectives in EXTRACTORS:
        gold_spans = {
            (index, span)
            for index, (_, spans) in sentences
            for span in spans
            if span.connective in connectives
        }
        extracted_spans = {
            (index, span)
            for index, (row, _) in sentences
            for span in extract_spans(row["text"])
            if span.connective in connectives
        }
        yield {
            "method": method,
            "connectives": len(connectives),
            "found": len(extracted_spans),
            "precision": len(extracted_spans & gold_spans) / len(extracted_spans),
            "recall": len(extracted_spans & gold_spans) / len(gold_spans),
        }


if __name__ == "__main__":
    rows = list(score_extractors(sys.argv[1]))
    print_table(sys.stdout, list(rows[0]), rows)

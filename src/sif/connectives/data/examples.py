"""Training examples for the predictors: two arguments and the connective between them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

lazy from tqdm import tqdm

from sif.connectives.data.dialogues import list_utterances
from sif.connectives.data.posts import split_sentences
from sif.connectives.extraction.clauses import find_study_connectives
from sif.connectives.extraction.spans import (
    CONNECTIVE_PATTERN,
    ConnectiveSpan,
    find_connective_in_tokens,
    find_first_connective,
)
from sif.connectives.extraction.tagging import tag_matches, tokenize_text
from sif.connectives.relations import LABELS, NONE
from sif.errors import SifError
from sif.io.files import StrPath
from sif.io.tables import Row, read_table, write_table
from sif.seeds import derive_seed, make_rng

log = logging.getLogger(__name__)

MINED_TOKEN_COUNTS = range(7, 26)


class ConnectiveExample(NamedTuple):
    source: str
    """The ID of the post or dialogue. All examples of one source are in the same split."""
    prompt: str
    left: str
    connective: str
    right: str


def mine_examples(posts: Iterable[tuple[str, str]], limit: int) -> list[ConnectiveExample]:
    """Return the first `limit` distinct sentences that have a connective.

    Sentences with a token count outside `MINED_TOKEN_COUNTS` are skipped.
    """

    def iterate_examples() -> Iterator[ConnectiveExample]:
        seen_sentences: set[str] = set()  # duplicates from bots would leak across splits
        for post_id, text in tqdm(posts, "mining", unit="post"):
            for sentence in filter(CONNECTIVE_PATTERN.search, split_sentences(text)):
                if (
                    sentence in seen_sentences
                    or len(token_matches := tokenize_text(sentence)) not in MINED_TOKEN_COUNTS
                ):
                    continue
                if span := find_connective_in_tokens(tag_matches(token_matches)):
                    seen_sentences.add(sentence)
                    yield _build_example(post_id, "", sentence, span)

    examples = list(islice(iterate_examples(), limit))
    log.info("Mined %d sentences (limit: %d).", len(examples), limit)
    return examples


def extract_dialogue_examples(
    pairs: Sequence[Row], every_connective: bool
) -> list[ConnectiveExample]:
    """Use each utterance's first connective, or with `every_connective` all that are found."""
    examples = []
    for turn in list_utterances(pairs):
        text = turn["text"]
        spans = find_study_connectives(text) if every_connective else [find_first_connective(text)]
        examples += [
            _build_example(turn["dialogue"], turn["prompt"], text, span) for span in spans if span
        ]
    return examples


def write_split(
    examples: Sequence[ConnectiveExample],
    held_out: float,
    none_ratio: float,
    seed: int,
    train: StrPath,
    validation: StrPath,
) -> None:
    """Hold out the fraction `held_out` of the sources. Negatives are sampled within a split."""
    sources = sorted(
        {example.source for example in examples}, key=lambda source: derive_seed(seed, source)
    )
    if len(sources) < 4:
        raise SifError(
            f"Only {len(sources)} posts or dialogues have a connective, but 4 are needed."
        )
    validation_count = min(max(2, round(held_out * len(sources))), len(sources) - 2)
    validation_sources = set(sources[:validation_count])
    train_examples = [example for example in examples if example.source not in validation_sources]
    validation_examples = [example for example in examples if example.source in validation_sources]
    write_examples(train, train_examples, none_ratio, seed)
    write_examples(validation, validation_examples, none_ratio, seed)


def write_examples(
    path: StrPath, examples: Sequence[ConnectiveExample], none_ratio: float, seed: int
) -> None:
    negatives = _sample_negative_examples(examples, round(none_ratio * len(examples)), seed)
    rows = chain(examples, negatives)
    write_table(path, ConnectiveExample._fields, (example._asdict() for example in rows))


def read_examples(path: StrPath) -> list[ConnectiveExample]:
    return [
        ConnectiveExample(
            row["source"],
            row["prompt"],
            row["left"],
            row.get_choice("connective", LABELS),
            row["right"],
        )
        for row in read_table(path, ConnectiveExample._fields)
    ]


def _build_example(source: str, prompt: str, text: str, span: ConnectiveSpan) -> ConnectiveExample:
    left, right = span.split_arguments(text)
    return ConnectiveExample(source, prompt, left, span.connective, right)


def _sample_negative_examples(
    examples: Sequence[ConnectiveExample], count: int, seed: int
) -> Iterator[ConnectiveExample]:
    """Yield `count` examples labeled `none`, whose two arguments have different sources."""
    if len({example.source for example in examples}) < 2:
        return
    rng = make_rng(seed, NONE)
    for _ in range(count):
        left_example = rng.choice(examples)
        while (right_example := rng.choice(examples)).source == left_example.source:
            pass
        yield left_example._replace(connective=NONE, right=right_example.right)

"""The two generators: `finetuned` responds to a prompt, and `organic` completes a sentence."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence

from sif.connectives.data.dialogues import list_utterances
from sif.connectives.extraction.spans import find_first_connective
from sif.connectives.generation.specificity import LEVEL_COUNT, SpecificityScorer
from sif.io.files import StrPath
from sif.io.tables import Record, Row, read_table
from sif.models.interfaces import GenerateFunction, GenerationRequest
from sif.seeds import derive_seed

log = logging.getLogger(__name__)

TRAINING_COLUMNS = ("prompt", "level", "response")
PROMPT_COLUMNS = ("id", "prompt", "opening")
RESPONSE_COLUMNS = (*PROMPT_COLUMNS, "text", "cut_off")
EXTRA_COLUMN = "extra"
"""The column that marks a response sampled only to reach `connectives.with_connective`."""
MAX_ROUNDS = 50
# The level's token also separates the prompt from the response.
LEVEL_TOKENS = {str(level): f"<SPECIFICITY{level}>" for level in range(1, LEVEL_COUNT + 1)}
SENTENCE_END = re.compile(r"[.!?]|\n")


def add_specificity_levels(pairs: Sequence[Row]) -> Iterator[Record]:
    scorer = SpecificityScorer([pair["response"] for pair in pairs])
    return ({**pair, "level": scorer.get_level(pair["response"])} for pair in pairs)


def read_training_texts(path: StrPath) -> list[tuple[str, str]]:
    """Return (context, response) pairs. The loss is computed on the response only."""
    return [
        (
            _format_context(row["prompt"], row.get_choice("level", list(LEVEL_TOKENS))),
            f" {row['response']}",
        )
        for row in read_table(path, TRAINING_COLUMNS)
    ]


def build_prompts(generator: str, pairs: Sequence[Row], limit: int | None) -> list[dict[str, str]]:
    """Return up to `limit` inputs of `generator`.

    Each has a `prompt`, or a prefix in `opening`: a human-written first argument and connective.
    """
    candidates = []
    for turn in list_utterances(pairs):
        if generator == "finetuned" and turn["prompt"]:
            candidates.append({**turn, "opening": ""})
        elif generator == "organic" and (span := find_first_connective(turn["text"])):
            candidates.append({**turn, "prompt": "", "opening": turn["text"][: span.end]})
    selected_ids = set(sorted((turn["id"] for turn in candidates), key=derive_seed)[:limit])
    return [turn for turn in candidates if turn["id"] in selected_ids]


def generate_responses(
    rows: Sequence[Mapping[str, str]], seed: int, generate: GenerateFunction, attempt: int = 0
) -> list[dict[str, str]]:
    """Generate a response for each row of `PROMPT_COLUMNS`. `attempt` varies the seeds."""
    requests = []
    for row in rows:
        request_seed = derive_seed(seed, row["id"], attempt)
        requests.append(
            GenerationRequest(row["opening"], request_seed, SENTENCE_END)
            if row["opening"]
            else GenerationRequest(_format_context(row["prompt"], str(LEVEL_COUNT)), request_seed)
        )
    return [
        {
            **row,
            "text": (row["opening"] + completion.text).strip(),
            "cut_off": str(int(completion.cut_off)),
        }
        for row, completion in zip(rows, generate(requests), strict=True)
    ]


def generate_required_responses(
    rows: Sequence[Mapping[str, str]],
    seed: int,
    generate: GenerateFunction,
    with_connective: int | None,
) -> list[dict[str, str]]:
    """Generate a response per row, then more until `with_connective` have a connective.

    Duplicate responses count once. Sampling stops after `MAX_ROUNDS` additional rounds.
    """
    responses = [{**row, EXTRA_COLUMN: "0"} for row in generate_responses(rows, seed, generate)]
    required_count = with_connective or 0
    connective_responses = {
        (row["prompt"], row["text"]) for row in responses if find_first_connective(row["text"])
    }
    for round_number in range(2, 2 + MAX_ROUNDS):
        if len(connective_responses) >= required_count:
            break
        extra_rows = [{**row, "id": f"{row['id']}#{round_number}"} for row in rows]
        for row in generate_responses(extra_rows, seed, generate):
            response_key = row["prompt"], row["text"]
            if (
                len(connective_responses) < required_count
                and response_key not in connective_responses
                and find_first_connective(row["text"])
            ):
                connective_responses.add(response_key)
                responses.append({**row, EXTRA_COLUMN: "1"})
    if len(connective_responses) < required_count:
        log.warning(
            "After %d extra rounds, %d responses have a connective, but `with_connective` is %d.",
            MAX_ROUNDS,
            len(connective_responses),
            required_count,
        )
    return responses


def _format_context(prompt: str, level: str) -> str:
    return prompt + LEVEL_TOKENS[level]

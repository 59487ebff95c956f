"""Reading ParlAI dialogue files into pairs of adjacent utterances."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from sif.errors import SifError
from sif.io.files import StrPath, open_text
from sif.io.tables import Record, Row, read_table, write_table

log = logging.getLogger(__name__)

PAIR_COLUMNS = ("dialogue", "turn", "prompt", "response")
NUMBERED_LINE = re.compile(r"\s*([0-9]+) (.*)")
PERSONA_PREFIXES = ("your persona:", "partner's persona:")
SILENCE_TOKEN = "__SILENCE__"

Dialogue = tuple[str, ...]


def find_dialogue_file(source: StrPath, split: str) -> Path:
    """Return `source`, or the file of `split` if `source` is the ConvAI2 download directory."""
    path = Path(source)
    return path / f"{split}_self_original_no_cands.txt" if path.is_dir() else path


def read_dialogues(path: StrPath) -> list[Dialogue]:
    """Return the unique dialogues. ConvAI2 lists each twice, once per speaker."""
    dialogues: list[list[str]] = []
    with open_text(path) as file:
        for line_number, line in enumerate(file, 1):
            match = NUMBERED_LINE.match(line)
            if not line.strip() or not (match or dialogues):  # a blank line, or a title
                continue
            if match and (int(match[1]) == 1 or not dialogues):
                dialogues.append([])
            if match and match[2].lower().startswith(PERSONA_PREFIXES):
                continue
            if not match or "\t" not in match[2]:
                raise SifError(
                    f"{path}, line {line_number}: not a line of a ParlAI dialogue. "
                    "Write a number, a space, the prompt, a tab and the response."
                )
            utterances = map(str.strip, match[2].split("\t")[:2])
            dialogues[-1] += [text for text in utterances if text and text != SILENCE_TOKEN]
    if unique_dialogues := _deduplicate_dialogues(
        [tuple(dialogue) for dialogue in dialogues if len(dialogue) > 1]
    ):
        return unique_dialogues
    raise SifError(f"{path} contains no dialogue. Expected lines like `1 prompt<TAB>response`.")


def write_pairs(
    train_path: StrPath, valid_path: StrPath, train_output: StrPath, valid_output: StrPath
) -> None:
    """Write the (prompt, response) pairs. A dialogue in both files is excluded from training."""
    valid_dialogues, train_dialogues = read_dialogues(valid_path), read_dialogues(train_path)
    validation_set = set(valid_dialogues)
    prefixes = {dialogue[:-1] for dialogue in valid_dialogues}
    disjoint_dialogues = [
        dialogue
        for dialogue in train_dialogues
        if validation_set.isdisjoint((dialogue, dialogue[:-1])) and dialogue not in prefixes
    ]
    log.info(
        "%d validation and %d training dialogues.", len(valid_dialogues), len(disjoint_dialogues)
    )
    if not disjoint_dialogues:
        raise SifError(
            f"Every dialogue of {train_path} is also in {valid_path}. Use disjoint files."
        )
    if len(disjoint_dialogues) < len(train_dialogues):
        log.warning(
            "Excluded %d training dialogues that are also in the validation file.",
            len(train_dialogues) - len(disjoint_dialogues),
        )
    write_table(train_output, PAIR_COLUMNS, _build_pair_rows(disjoint_dialogues))
    write_table(valid_output, PAIR_COLUMNS, _build_pair_rows(valid_dialogues))


def read_pairs(path: StrPath) -> list[Row]:
    return list(read_table(path, PAIR_COLUMNS))


def list_utterances(pairs: Sequence[Row]) -> Iterator[dict[str, str]]:
    """Yield each utterance once, with `id`, `dialogue`, and its predecessor as `prompt`."""
    seen_dialogues = set()
    for pair in pairs:
        dialogue = pair["dialogue"]
        turns = [(pair["turn"], pair["prompt"], pair["response"])]
        if dialogue not in seen_dialogues:
            seen_dialogues.add(dialogue)
            turns.insert(0, ("0", "", pair["prompt"]))
        for turn, prompt, text in turns:
            yield {
                "id": f"d{dialogue}t{turn}",
                "dialogue": dialogue,
                "prompt": prompt,
                "text": text,
            }


def _deduplicate_dialogues(dialogues: list[Dialogue]) -> list[Dialogue]:
    """Also drop a duplicate that lacks the last utterance, as the other speaker's copy may."""
    prefixes = {dialogue[:-1] for dialogue in dialogues}
    return [dialogue for dialogue in dict.fromkeys(dialogues) if dialogue not in prefixes]


def _build_pair_rows(dialogues: Sequence[Dialogue]) -> Iterator[Record]:
    for dialogue_id, dialogue in enumerate(dialogues, 1):
        for turn, (prompt, response) in enumerate(pairwise(dialogue), 1):
            yield {"dialogue": dialogue_id, "turn": turn, "prompt": prompt, "response": response}

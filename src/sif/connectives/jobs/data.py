"""Jobs that convert dialogues and posts to training data and prompts."""

from sif.connectives.config import ConnectivesConfig
from sif.connectives.data.dialogues import find_dialogue_file, read_pairs, write_pairs
from sif.connectives.data.examples import (
    extract_dialogue_examples,
    mine_examples,
    write_examples,
    write_split,
)
from sif.connectives.data.posts import read_posts
from sif.connectives.generation.responses import (
    PROMPT_COLUMNS,
    TRAINING_COLUMNS,
    add_specificity_levels,
    build_prompts,
)
from sif.io.tables import write_table
from sif.runs.job import Job


def write_dialogue_pairs(job: Job[ConnectivesConfig]) -> None:
    train_path = find_dialogue_file(job.input.train[0], "train")
    valid_path = find_dialogue_file(job.input.valid[0], "valid")
    write_pairs(train_path, valid_path, job.output.train, job.output.valid)


def mine_posts(job: Job[ConnectivesConfig]) -> None:
    source = job.run.get_source_path(job.config.posts, "posts.csv", "reddit")
    examples = mine_examples(read_posts(source), job.params.sentences["limit"])
    write_split(examples, **job.params.split, **job.output)


def write_dialogue_examples(job: Job[ConnectivesConfig]) -> None:
    examples = extract_dialogue_examples(read_pairs(job.input[0]), job.params.every_connective)
    write_split(examples, **job.params.split, **job.output)


def write_test_examples(job: Job[ConnectivesConfig]) -> None:
    examples = extract_dialogue_examples(read_pairs(job.input[0]), every_connective=False)
    write_examples(job.output[0], examples, **job.params.none)


def write_specificity_levels(job: Job[ConnectivesConfig]) -> None:
    write_table(job.output[0], TRAINING_COLUMNS, add_specificity_levels(read_pairs(job.input[0])))


def write_generator_prompts(job: Job[ConnectivesConfig]) -> None:
    rows = build_prompts(
        job.wildcards.generator, read_pairs(job.input[0]), job.params.responses["limit"]
    )
    write_table(job.output[0], PROMPT_COLUMNS, rows)

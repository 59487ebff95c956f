"""Reading dialogues, posts and users' texts, and building examples from them."""

import json

import pytest

from sif.connectives.data.dialogues import list_utterances, read_dialogues, read_pairs, write_pairs
from sif.connectives.data.examples import mine_examples, read_examples, write_split
from sif.connectives.data.posts import read_posts
from sif.connectives.data.texts import read_texts
from sif.connectives.extraction.spans import find_first_connective
from sif.connectives.generation.specificity import SpecificityScorer
from sif.errors import SifError

FIRST_SPEAKER_VIEW = "1 your persona: i ski.\n2 a\tb\t\tx|y\n3 c\td\n"
SECOND_SPEAKER_VIEW = "1 partner's persona: i ski.\n2 __SILENCE__\ta\n3 b\tc\n"


def write_file(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        FIRST_SPEAKER_VIEW,
        SECOND_SPEAKER_VIEW + FIRST_SPEAKER_VIEW,
        FIRST_SPEAKER_VIEW * 2,
        "\ufeffA title\r\n\r\n" + FIRST_SPEAKER_VIEW.replace("\n", "\r\n\r\n"),
    ],
)
def test_duplicate_dialogues_are_read_once(tmp_path, text):
    assert read_dialogues(write_file(tmp_path / "d.txt", text)) == [("a", "b", "c", "d")]


@pytest.mark.parametrize(
    ("text", "message"),
    [("1 a\tb\n2 no tab\n", "line 2: not a line"), ("a,b\n", "contains no dialogue")],
)
def test_invalid_dialogue_file_raises_error(tmp_path, text, message):
    with pytest.raises(SifError, match=message):
        read_dialogues(write_file(tmp_path / "d.txt", text))


def test_pairs_are_adjacent_and_training_excludes_validation(tmp_path):
    train = write_file(tmp_path / "train.txt", SECOND_SPEAKER_VIEW + "1 x\ty\n")
    write_pairs(
        train,
        write_file(tmp_path / "valid.txt", FIRST_SPEAKER_VIEW),
        tmp_path / "t.tsv",
        tmp_path / "v.tsv",
    )
    assert [row["response"] for row in read_pairs(tmp_path / "t.tsv")] == ["y"]
    turns = list_utterances(read_pairs(tmp_path / "v.tsv"))
    assert [turn["prompt"] + turn["text"] for turn in turns] == ["a", "ab", "bc", "cd"]


def test_personachat_validation_counts(real_data):
    dialogues = read_dialogues(real_data / "personachat/valid_self_original_no_cands.txt")
    texts = [text for dialogue in dialogues for text in dialogue]
    assert (len(dialogues), len(texts)) == (1000, 15602)
    assert sum(find_first_connective(text) is not None for text in texts) == pytest.approx(
        2246, rel=0.02
    )


def test_read_posts_accepts_csv_and_json_lines(tmp_path):
    write_file(tmp_path / "a.csv", 'score,ID,selftext\n3,p1,"two\nlines"\n')
    write_file(
        tmp_path / "b.jsonl",
        f"{json.dumps({'id': 2, 'content': 'NA'})}\n\n" + '{"id": 3, "text": null}',
    )
    assert list(read_posts(tmp_path)) == [("p1", "two\nlines"), ("2", "NA"), ("3", "")]


@pytest.mark.parametrize(
    ("line", "message"), [("{", "line 2: broken JSON"), ('{"id": 1}', "line 2: no column")]
)
def test_invalid_post_raises_error(tmp_path, line, message):
    with pytest.raises(SifError, match=message):
        list(read_posts(write_file(tmp_path / "p.jsonl", '{"id": 1, "text": ""}\n' + line)))


def test_mining_deduplicates_filters_by_length_and_stops_at_limit():
    sentence = "I was late &amp; tired because it was raining."
    posts = [
        ("1", f"I ran and fell. {sentence} {sentence} I ran {'very ' * 20}far and I fell."),
        ("2", sentence),
    ]
    (example,) = mine_examples(posts, limit=9)
    assert example[2:] == ("I was late & tired", "because", "it was raining.")
    post_stream = (
        (str(n), f"I was {n} minutes late because it was raining.") for n in range(10**9)
    )
    assert len(mine_examples(post_stream, limit=3)) == 3


def test_split_is_by_post_and_negatives_stay_within_split(tmp_path):
    posts = [
        (f"p{n}", f"I saw p{n} {k} times and I told p{n}") for n in range(20) for k in range(3)
    ]
    write_split(
        mine_examples(posts, 99), 0.25, 1.0, 1, tmp_path / "train.tsv", tmp_path / "validation.tsv"
    )
    splits = [read_examples(tmp_path / f"{name}.tsv") for name in ("train", "validation")]
    assert [len(split) for split in splits] == [90, 30]
    train, validation = (
        {name for example in split for name in (example.source, example.right.split()[-1])}
        for split in splits
    )
    assert train.isdisjoint(validation)
    assert all(
        (example.right.split()[-1] != example.source) == (example.connective == "none")
        for example in splits[0]
    )


def test_rare_words_increase_specificity():
    scorer = SpecificityScorer(
        [f"i like {' '.join(f'w{n}x{k}' for k in range(n))}" for n in range(10)]
    )
    assert scorer.get_level("i like") == 1
    assert scorer.get_level(" ".join(f"rare{n}" for n in range(12))) == 5


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        (
            "a.txt",
            'call, text, or write\r\n\r\n "a\tb \n',
            [{"text": "call, text, or write"}, {"text": ' "a\tb '}],
        ),
        ("a.tsv", "Title\nPrompt\tText\nhi\tNA\n", [{"prompt": "hi", "text": "NA"}]),
        ("stdin", 'id,text\n007,"a, b"\n', [{"id": "007", "text": "a, b"}]),
        ("a.csv", 'text\n"a, b"\n', [{"text": "a, b"}]),
        ("a.tsv", "text\na, b\n", [{"text": "a, b"}]),
    ],
)
def test_read_texts_accepts_table_or_one_text_per_line(tmp_path, name, content, rows):
    assert read_texts(write_file(tmp_path / name, content)) == (list(rows[0]), rows)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "prompt\tresponse\na\tb\n", "columns .text."),
        ("a.txt", "\n", "contains no text"),
        ("a.txt", "x" * 100_001, "line 1: the text has 100001 characters"),
    ],
    ids=["no column", "empty", "too long"],
)
def test_invalid_text_file_raises_error(tmp_path, name, content, message):
    with pytest.raises(SifError, match=message):
        read_texts(write_file(tmp_path / name, content))

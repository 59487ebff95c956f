"""The functions of `sif.frames`, in calls that need no model."""

import pandas as pd
import pytest

from sif import frames
from sif.errors import SifError

EVENTS = ["NA", "007", 'say "hi"', "a\ttab", "two\r\nlines", "=1+1"]


@pytest.fixture
def scripts():
    return pd.DataFrame({"Scenario": "Tea", "sample": 1, "step": range(6), "event": EVENTS})


def test_special_characters_round_trip(scripts):
    for frame in (scripts, scripts[::-1], scripts.set_index(["Scenario", "sample"])):
        repaired = frames.repair(frame, steps="select")
        assert repaired["event"].tolist() == EVENTS
        assert repaired["step"].tolist() == [1, 2, 3, 4, 5, 6]


def test_scores_are_numeric_by_group(scripts):
    texts = pd.DataFrame({"system": ["a", "b"], "scenario": "tea", "text": ["1. NA", None]})
    scores = frames.score(texts, references=scripts, by="system")
    assert scores.set_index("system")["events"].to_dict() == {"a": 1, "b": 0}
    assert frames.score(scripts, scripts)["bleu"].item() == pytest.approx(100)


def test_invalid_frame_error_names_cause(scripts):
    with pytest.raises(SifError, match=r"data frame of references.*no column"):
        frames.score(scripts, scripts.drop(columns="event"))
    with pytest.raises(SifError, match="contains no scripts"):
        frames.repair(scripts[:0])
    with pytest.raises(SifError, match="one column `text`"):
        frames.relabel(scripts)
    with pytest.raises(SifError, match="Name a scenario"):
        frames.generate(" ")

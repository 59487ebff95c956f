"""The scripts under docs/results match their description and scores in the docs."""

from sif import frames
from sif.bundle import ROOT
from sif.induction.script import read_scripts

RESULTS_DIRECTORY = ROOT / "docs/results"
SELECTED_PATH = RESULTS_DIRECTORY / "descript-selected.tsv"


def test_published_scripts_are_subset_of_samples():
    published_scripts = read_scripts(SELECTED_PATH)
    assert len(set(published_scripts)) == 200
    assert set(published_scripts) < set(read_scripts(RESULTS_DIRECTORY / "descript-samples.tsv.gz"))


def test_readme_reports_scores_of_published_scripts(real_data):
    scores_by_fold = frames.score(SELECTED_PATH, references=real_data / "descript")[
        ["bleu", "rouge_l"]
    ]
    assert "**{:.1f} / {:.1f}**".format(*scores_by_fold.mean()) in (ROOT / "README.md").read_text()

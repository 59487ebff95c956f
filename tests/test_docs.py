"""The commands in the docs run, their links resolve, and every config key is documented."""

import re
import shutil

import pandas as pd
import pytest

from sif import frames
from sif.bundle import ROOT
from sif.config.root import WorkflowConfig

CONFIG_REFERENCE = ROOT / "config/README.md"
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    CONFIG_REFERENCE,
    *sorted((ROOT / "docs").rglob("*.md")),
]
INTERPRETERS = {"sh": ["bash", "-e"], "python": ["python"]}


def find_code_blocks(markdown):
    """Return the language and the code of each fenced block."""
    return re.findall(r"^```(\w+)\n(.*?)^```", markdown, re.MULTILINE | re.DOTALL)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_tutorial_code_blocks_run(study, models):
    """Run the code blocks of docs/own-work.md with the tiny config, run directory and LM."""
    study.configure(methods=["paper"], metrics_model=None, novel_scenarios=None)
    shutil.copy(study.directory / "tiny.yaml", study.directory / "config/cpu.yaml")
    corpus = pd.read_csv(study.directory / "ann's corpus.tsv", sep="\t", keep_default_na=False)
    for file_name in ("my_scripts.csv", "theirs.csv"):
        corpus.to_csv(study.directory / file_name, index=False)
    markdown = (ROOT / "docs/own-work.md").read_text().replace("results/mine", "results/tiny")
    for language, code in find_code_blocks(markdown.replace("distilbert/distilgpt2", models.lm)):
        if language == "yaml":
            file_name = code.split()[1]  # the block starts with "# NAME.yaml"
            (study.directory / file_name).write_text(code)
        elif language != "csv":
            study.run_command([*INTERPRETERS[language], "-c", code])
    assert study.read_table("induction/table3.tsv")[0]["prompt"] == "how-to"
    assert (study.results / "induction/lm_mine").exists()
    selected_rows = study.read_table(study.directory / "selected.tsv")
    assert len({tuple(row.values())[:2] for row in selected_rows}) == 2 * 12


def test_example_stage_and_metric_run():
    namespace = {}
    for language, code in find_code_blocks((ROOT / "docs/development.md").read_text()):
        if language == "python":
            exec(code, namespace)
    scripts = pd.DataFrame({"scenario": ["tea"], "text": ["1. boil water 2. pour 3. wait 4. sip"]})
    shortened = frames.repair(scripts, steps=[namespace["shorten"]])
    assert list(shortened["event"]) == ["boil water", "pour", "wait"]
    scores = frames.score(shortened, metrics=[namespace["count_words"]])
    assert list(scores["count_words"]) == [4]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_pages_cited_in_code_exist():
    patterns = ("Makefile", "config/*.yaml", "src/**/*.py", "benchmarks/**/*.py")
    source = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    cited_pages = set(re.findall(r"\bdocs/[\w/-]+\.md", source))
    assert cited_pages
    assert [page for page in cited_pages if not (ROOT / page).exists()] == []


def test_every_config_key_is_documented():
    schema, markdown = WorkflowConfig.model_json_schema(), CONFIG_REFERENCE.read_text()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section["properties"]}
    assert [key for key in sorted(keys) if not re.search(rf"[`.]{key}[`.]", markdown)] == []

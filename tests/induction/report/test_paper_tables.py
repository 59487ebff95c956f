"""Tables 3 and 4 as LaTeX and Markdown, from table3.tsv and table4.tsv."""

import random
import re
import shutil
import string
import subprocess
from itertools import product

import pytest

from sif.bundle import RESOURCES
from sif.induction.evaluation import summary
from sif.induction.report.paper_tables import RunMetadata, write_paper_tables
from sif.io.tables import read_table, write_table
from sif.report.table_formatting import FormattedTable, escape_latex, escape_markdown

PUBLISHED_BLEU = RESOURCES / "published_bleu.tsv"
METADATA = RunMetadata("DeScript", fold_count=8, samples=5, pools={"paper": 5, "refined": 14})
SPECIAL_NAMES = [
    string.punctuation,
    r"\input{nowhere} a--b !`",
    "Zoé_Łódź ß 模型 \u03b1\x00",
    "a\n\nb",
]


def make_row(lm, prompt, method, stage, bleu, folds="1 2 3 4 5 6 7 8", seeds="1", sd=2):
    key_fields = {"lm": lm, "prompt": prompt, "method": method, "stage": stage}
    return key_fields | {"bleu": bleu, "bleu_sd": sd, "folds": folds, "seeds": seeds}


def render_tables(directory, table4, kinds, metadata=METADATA):
    table_paths = directory / "table3.tsv", directory / "table4.tsv"
    write_table(table_paths[0], summary.TABLE3_COLUMNS, summary.build_table3(table4, kinds))
    write_table(table_paths[1], summary.TABLE4_COLUMNS, table4)
    paths = {
        f"{name}_{suffix}": directory / f"{name}.{suffix}"
        for name, suffix in product(("table3", "table4"), ("tex", "md"))
    }
    write_paper_tables(*table_paths, metadata, paths)
    return {name: path.read_text() for name, path in paths.items()}


def parse_markdown_table(markdown):
    lines = [line for line in markdown.splitlines() if line.startswith("|")]
    return [line[2:-2].split(" | ") for line in (lines[0], *lines[2:])]


def test_published_scores_reproduce_published_table(tmp_path):
    rows = [
        make_row("GPT2", row["prompt"], "paper", row["stage"], row["bleu"], sd=row["sd"])
        for row in read_table(PUBLISHED_BLEU, ())
        if row["kind"] == "finetuned"
    ]
    rows.sort(key=lambda row: row["prompt"])
    text = render_tables(tmp_path, rows, {"GPT2": "finetuned"})["table4_md"]
    header, *lines = parse_markdown_table(text)
    assert " ".join(header) == "Model Tokens Expect Sequence AllTokens Describe Direct Ordered"
    assert [(line[0], line[1], line[5]) for line in lines] == [
        ("(1) GPT2 (fine-tuned)", "30.7 (5.1)", "32.3 (5.9)"),
        ("(2) + Relevance", "33.1 (5.1)", "33.7 (5.0)"),
        ("(3) + De-duplicate", "33.5 (5.2)", "**34.3 (5.0)**"),
        ("(4) + Reorder (= SIF)", "**33.6 (5.4)**", "34.2 (5.3)"),
    ]
    assert "of DeScript, as the mean (and standard deviation) over all 8 folds." in text


def test_caption_describes_partial_grid(tmp_path):
    subset = {"folds": "1 3", "seeds": "1 2"}
    rows = [
        make_row("a", "mine", "paper", "generated", 10, **subset),
        make_row("a", "mine", "paper", "reordered", 12, **subset),
        make_row("a", "mine", "refined", "generated", 11, **subset),
        make_row("a", "mine", "refined", "selected", 12.04, **subset),
        make_row("b", "direct", "refined", "generated", 20, **subset),
        make_row("b", "direct", "refined", "selected", 90, folds="3", sd=None),
        make_row(*["human"] * 4, 44.2, **subset),
    ]
    texts = render_tables(tmp_path, rows, {"a": "encoder-decoder", "b": "few-shot encoder-decoder"})
    dash = "\N{EN DASH}"
    assert parse_markdown_table(texts["table3_md"]) == [
        ["Model", "Direct", "mine"],
        ["(1) b (few-shot)", "20.0 (2.0)", dash],
        ["(2) a (fine-tuned)", dash, "10.0 (2.0)"],
        ["(3) a (fine-tuned) + SIF", dash, "**12.0 (2.0)**"],
        ["(4) b (few-shot) + refined", r"90.0 \[1\]", dash],
        ["(5) a (fine-tuned) + refined", dash, "**12.0 (2.0)**"],
    ]
    assert [line[2] for line in parse_markdown_table(texts["table4_md"])][3] == "11.0 (2.0)"
    for phrase in (
        "over folds 1 and 3 of 8, with each fold averaged over 2 seeds",
        "[1] is in fold 3 of 8.",
        "refined selects from 14 samples",
        "get 44.2 (2.0)",
    ):
        assert phrase in texts["table3_tex"] and phrase in texts["table4_tex"]


def test_escaping_removes_special_characters():
    rng = random.Random(0)
    for name in ("".join(rng.choices(string.printable + "é模", k=12)) for _ in range(300)):
        assert re.sub(r"\\(.)", r"\1", escape_markdown(name)) == " ".join(name.split())
        assert not set(re.sub(r"\\.", "", escape_markdown(name))) & set("|*_<[`\n")
        latex = escape_latex(name)
        assert latex.isascii() and not set(re.sub(r"\\.", "", latex)) & set("&%$#_^~\n")


@pytest.mark.latex
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs")
def test_latex_compiles_with_special_characters_and_fits_page(tmp_path):
    rows = [
        make_row(name, prompt, name, stage, 30)
        for name, prompt in product(SPECIAL_NAMES, ["direct", *SPECIAL_NAMES])
        for stage in ("generated", name)
    ]
    metadata = RunMetadata(SPECIAL_NAMES[0], 8, 5, dict.fromkeys(SPECIAL_NAMES, 14))
    render_tables(tmp_path, rows, dict.fromkeys(SPECIAL_NAMES, "scratch"), metadata)
    latin_characters = " ".join(map(chr, range(0xA0, 0x180)))
    (tmp_path / "letters.tex").write_text(
        FormattedTable("letters", latin_characters, ["a"], [[["b"]]]).render_latex()
    )
    (tmp_path / "main.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
        r"Text.\input{table3}\input{table4}\input{letters}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "main"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stdout
    log = (tmp_path / "main.log").read_text(errors="replace")
    assert "Missing character" not in log and "Overfull" not in log

"""Few-shot, chat and served LMs, the critic, and the commands that need no run."""

import csv
import json
import shutil

import numpy as np
import pytest
from transformers import AutoTokenizer

from config_files import merge_configs
from loopback import run_http_server
from mock_server import TEMPLATE, make_stream_response
from sif import frames
from sif.cli import main
from sif.config.models import LanguageModelConfig, SamplingConfig
from sif.errors import SifError
from sif.induction import loaders
from sif.induction.config import PromptConfig
from sif.induction.generation.few_shot import format_few_shot_prompt, select_examples
from sif.induction.generation.sampling import ScriptSampler
from sif.induction.metrics.critic import Critic
from sif.induction.script import Script
from sif.induction.stages.selection.consensus import select_scripts
from sif.models.hub.loading import fetch_model
from workspace import count_jobs

EXPERIMENT_DIRECTORY = "induction/lm_{}/prompt_direct/fold_1/seed_1"


@pytest.fixture(scope="module")
def chat_lm(tmp_path_factory, models):
    """An LM with a chat template, and a context long enough for the critic's prompt."""
    model_directory = str(shutil.copytree(models.scorer, tmp_path_factory.mktemp("long") / "lm"))
    AutoTokenizer.from_pretrained(model_directory, chat_template=TEMPLATE).save_pretrained(
        model_directory
    )
    return model_directory


def make_scripts(*texts):
    return [
        Script("tea", str(number), tuple(filter(None, text.split(", "))))
        for number, text in enumerate(texts, 1)
    ]


def make_keyword_critic(word):
    """A critic that rejects the scripts that contain `word`."""

    def score_pairs(pairs):
        matches = ((word in messages[-1].content) == (answer == "No") for messages, answer in pairs)
        return [np.array([0.0 if is_match else -9.0]) for is_match in matches]

    return Critic(score_pairs)


def test_selected_example_is_single_line_medoid_of_preferred_length():
    typical_text = ", ".join(f"step\n{letter}." for letter in "abcdefgh")
    (example,) = select_examples(
        make_scripts("x, y, z, u, v, w, q, r", *["step a"] * 3, typical_text), 6
    )
    assert example.events == tuple(f"step {letter}" for letter in "abcdefgh")


def test_prompt_excludes_requested_scenario():
    lm = LanguageModelConfig(model="", kind="few-shot", examples=2, instruction="Steps.")
    examples = [Script(name, "1", ("Go", "stop")) for name in "abc"]
    text = format_few_shot_prompt(lm, PromptConfig(opening="{scenario}:"), examples, "a", {})
    assert text == "Steps.\n\nb: 1. go 2. stop\n\nc: 1. go 2. stop\n\na:"


@pytest.mark.parametrize(
    ("settings", "is_chat"),
    [
        ({"kind": "zero-shot"}, True),
        ({"kind": "few-shot"}, False),
        ({"kind": "few-shot", "chat": True}, True),
    ],
)
def test_chat_template_use_depends_on_lm_kind(chat_lm, settings, is_chat):
    sampler = ScriptSampler.from_config(
        LanguageModelConfig(model="", **settings),
        fetch_model(chat_lm),
        SamplingConfig(max_tokens=5),
    )
    assert (sampler.chat, sampler.stop is None) == (is_chat, is_chat)
    (row,) = sampler.generate_samples(
        [{"scenario": "tea", "opening": "longer than the limit " * 5}], 1, 1
    )
    assert row["output"]


def test_lm_sampling_overrides_run_sampling():
    settings = merge_configs(
        sampling={"top_k": 7}, lms={"scratch": {"sampling": {"temperature": 0.5}}}
    )
    assert settings.get_sampling("scratch") == SamplingConfig(top_k=7, top_p=0.9, temperature=0.5)
    assert settings.lms["scratch"].to_params() == merge_configs().lms["scratch"].to_params()


@pytest.mark.parametrize(
    ("lm", "message"),
    [
        ({"base_url": "http://127.0.0.1/v1"}, "need `kind: few-shot`"),
        ({"kind": "few-shot", "prompts": ["mine"]}, "`lms.new.prompts` lists `mine`"),
        ({"kind": "few-shot", "base_url": "http://ann:secret@127.0.0.1"}, "`api_key_env`"),
        ({"kind": "few-shot", "api_key_env": "sk-secret"}, "name of an environment variable"),
        ({"kind": "zero-shot", "reasoning_tokens": 99}, "`reasoning_tokens` needs `base_url`"),
        ({"kind": "few-shot", "extra_body": {"stream": False}}, "`stream` is set for each"),
    ],
)
def test_invalid_lm_config_error_names_setting(lm, message):
    with pytest.raises(SifError, match=message) as error:
        merge_configs(lms={"new": {"model": "m", **lm}})
    assert "secret" not in str(error.value)


def test_critic_outweighs_small_agreement_difference():
    pool = make_scripts(
        "boil, pour, juggle", "boil, steep, juggle", "boil, pour, sip", "fly, a, kite", ""
    )
    assert select_scripts(pool, keep=1).scripts == pool[:1]
    repair = select_scripts(pool, make_keyword_critic("juggle"), keep=1)
    assert repair.scripts == pool[2:3]
    senses = [row["sense"] for row in repair.changes]
    assert senses[3] < senses[0] < 50 < senses[2]


@pytest.mark.parametrize("chat", [True, False])
def test_critic_scores_with_and_without_chat_template(chat_lm, models, chat):
    critic = loaders.load_critic(fetch_model(chat_lm if chat else models.scorer))
    log_odds = critic.compute_log_odds(
        make_scripts("boil, pour", "boil </s>, <s> pour", "Boil., pour", "")
    )
    assert log_odds[0] == log_odds[2] != log_odds[1]
    assert log_odds[3] == log_odds.min()


def test_score_command_reports_sense_without_references(chat_lm, tmp_path, capsys):
    table = tmp_path / "in.csv"
    table.write_text("scenario,text\nMaking Tea,1. boil 2. pour\nMaking Tea,1. sip 2. go\n")
    assert main(["score", str(table), "--sense", chat_lm, "--per-script"]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines(), delimiter="\t"))
    assert [(row["scenario"], row["sample"]) for row in rows] == [
        ("Making Tea", number) for number in "12"
    ]
    assert "bleu" not in rows[0]
    (mean,) = frames.score(table, sense=chat_lm, intervals=True)["sense"]
    assert mean == pytest.approx(np.mean([float(row["sense"]) for row in rows]), abs=0.01)
    with pytest.raises(SifError, match="Give --references"):
        frames.score(table)


def test_generate_works_without_run(chat_lm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = frames.generate("making tea", model=chat_lm, critic=chat_lm, keep=2, changes="why.tsv")
    assert table["sample"].nunique() == 2
    assert "sense" in (tmp_path / "why.tsv").read_text()


def test_workflow_runs_few_shot_and_served_lms(fresh, chat_lm):
    request_bodies = []

    def handle_request(request):
        assert request.headers["Authorization"] == "Bearer sk-private"
        request_bodies.append(json.loads(request.body))
        return make_stream_response(
            f" 1. find the pan 2. use {request_bodies[-1]['seed'] % 97}\n\nand so on"
        )

    few_shot_config = {"kind": "few-shot", "examples": 2, "prompts": ["direct"]}
    fresh.configure(folds=[1], methods=["plain", "best"], use_lms=["local", "served"])
    fresh.configure(method_stages={"plain": [], "best": ["select_by_sense"]})
    fresh.configure(refined={"critic": chat_lm, "pool": 6}, sense_model=chat_lm)
    fresh.env["LAB_API_KEY"] = "sk-private"
    with run_http_server(handle_request) as url:
        local_config = {"model": chat_lm, "methods": ["best"], "sampling": {"max_new_tokens": 8}}
        served_config = {
            "model": "big",
            "base_url": url,
            "api_key_env": "LAB_API_KEY",
            "methods": ["plain"],
            "sampling": {"temperature": 0.5},
        }
        fresh.configure(
            lms={"local": few_shot_config | local_config, "served": few_shot_config | served_config}
        )
        job_counts = count_jobs(fresh.run("induction_tables"))
    assert (job_counts["sample"], job_counts["ask_server"], job_counts["finetune"]) == (1, 1, 0)

    prompts = fresh.read_table(f"{EXPERIMENT_DIRECTORY.format('served')}/prompts.tsv")
    assert {(body["prompt"], body["temperature"]) for body in request_bodies} == {
        (row["opening"], 0.5) for row in prompts
    }
    folds = (row for row in fresh.read_table("induction/folds.tsv") if row["fold"] == "1")
    training_scenarios = {row["scenario"] for row in folds if row["role"] == "train"}
    assert {
        row["scenario"]
        for row in fresh.read_table(f"{EXPERIMENT_DIRECTORY.format('local')}/examples.tsv")
    } < training_scenarios
    assert {
        row["step"]
        for row in fresh.read_table(f"{EXPERIMENT_DIRECTORY.format('served')}/plain/generated.tsv")
    } == {
        "1",
        "2",
    }
    assert not any(
        b"sk-private" in path.read_bytes() for path in fresh.directory.rglob("*") if path.is_file()
    )

    *rows, _human_row = fresh.read_table("induction/table4.tsv")
    assert all(0 <= row.get_number("sense") <= 100 for row in rows)
    assert [(row["stage"], "no evidence" in row["sense_note"]) for row in rows] == [
        *(("generated", False), ("selected", True), ("generated", False))
    ]
    regenerated_scripts = frames.generate(
        [row["scenario"] for row in prompts], results=fresh.results
    )
    assert set(regenerated_scripts["scenario"]) == {row["scenario"] for row in prompts}

"""Jobs whose samples are empty or cut off, and local reasoning models."""

import json
import re

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tiny
from loopback import run_http_server
from mock_server import make_stream_response
from sif.config.models import SamplingConfig
from sif.errors import SifError
from sif.induction.config import PromptConfig
from sif.induction.generation.parsing import parse_samples
from sif.induction.generation.sampling import ScriptSampler
from sif.models.generation import Sampler
from sif.models.interfaces import Completion, Message
from sif.models.prompt_codec import PromptCodec

PROMPT_ROWS = [{"scenario": "tea", "opening": "tea:"}]


@pytest.mark.parametrize(
    "completion", [Completion(" ", cut_off=False), Completion("1. bo", cut_off=True)]
)
@pytest.mark.parametrize("incomplete_count", [2, 3])
def test_warning_is_logged_above_max_incomplete_fraction(caplog, completion, incomplete_count):
    completions = [completion] * incomplete_count + [Completion("1. boil", False)] * (
        10 - incomplete_count
    )
    assert (
        len(list(ScriptSampler(lambda _: completions).generate_samples(PROMPT_ROWS, 10, seed=1)))
        == 10
    )
    assert ("Of 10 samples" in caplog.text) == (incomplete_count == 3)


def test_stored_table_of_empty_samples_is_rejected(tmp_path):
    path = tmp_path / "samples.tsv"
    path.write_text("scenario\tsample\toutput\tcut_off\ntea\t1\t\t1\n")
    with pytest.raises(SifError, match=r"samples\.tsv is empty"):
        parse_samples(path, PromptConfig(opening="{scenario}:"), 5)


def create_sampler(directory, template, token="<think>", is_special=False):
    """Return a sampler whose model generates only `token`."""
    tokenizer = AutoTokenizer.from_pretrained(tiny.save_lm(directory), chat_template=template)
    tokenizer.add_tokens([token], special_tokens=is_special)
    model = AutoModelForCausalLM.from_pretrained(directory)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    sampler = Sampler(directory, SamplingConfig(top_k=1, max_new_tokens=4))
    logits = torch.eye(len(tokenizer))[tokenizer.convert_tokens_to_ids(token)]
    sampler.lm.model.get_output_embeddings().register_forward_hook(
        lambda _, __, output: logits.expand_as(output).clone()
    )
    return sampler


@pytest.mark.parametrize(
    ("token", "is_special", "message"),
    [
        ("<|channel|>", True, r"reasoning.*`kind: few-shot`"),
        ("<think>", False, r"reasoning.*`kind: few-shot`"),
        ("</s>", True, "All 3 samples are empty"),
    ],
)
def test_local_model_without_text_stops_the_job(tmp_path, token, is_special, message):
    sampler = create_sampler(tmp_path, "{{ messages[0].content }}", token, is_special)
    with pytest.raises(SifError, match=message):
        list(ScriptSampler(sampler, chat=True).generate_samples(PROMPT_ROWS, 3, seed=1))


def test_reasoning_block_opened_by_the_template_is_closed(tmp_path):
    sampler = create_sampler(tmp_path, "{{ messages[0].content }}<think>")
    (prompt,) = PromptCodec(sampler.lm).encode_contexts([(Message("user", "tea"),)])
    assert sampler.tokenizer.decode(prompt) == "tea<think>\n</think>\n\n"


def test_workflow_reports_reasoning_and_reruns_only_for_request_settings(fresh):
    def handle_request(request):
        body = json.loads(request.body)
        if body["max_tokens"] < 1000:
            return make_stream_response("<think>", finish="length", chat=True)
        return make_stream_response(
            "1. boil 2. po", finish="stop" if body["seed"] % 2 else "length", chat=True
        )

    target = "results/tiny/induction/lm_served/prompt_direct/fold_1/seed_1/samples.tsv"
    with run_http_server(handle_request) as url:
        lm = {"model": "m", "kind": "zero-shot", "base_url": url}
        fresh.configure(use_lms=["served"], lms={"served": lm})
        assert "`reasoning_tokens`" in fresh.run(target, succeeds=False)
        assert not list(fresh.results.rglob("samples.*sv"))
        assert not list(fresh.results.rglob("samples.jsonl"))
        lm["reasoning_tokens"] = 1000
        fresh.configure(lms={"served": lm})
        assert re.search(r"Warning: Of \d+ samples, 0 are empty and", fresh.run(target))
    fresh.configure(lms={"served": lm | {"concurrency": 2, "api_key_env": "LAB_API_KEY"}})
    assert not fresh.count_planned_jobs(target)

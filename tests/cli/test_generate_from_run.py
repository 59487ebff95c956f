"""`sif generate --results`, on a run whose LMs are served from loopback."""

import json

import pytest

from config_files import merge_configs
from loopback import run_http_server
from mock_server import make_error_response, make_stream_response
from sif import frames
from sif.errors import SifError
from sif.induction import trained_run
from sif.induction.paths import EXPERIMENT_DIRECTORY
from sif.induction.trained_run import TrainedRun
from sif.runs.paths import RunDirectory
from sif.runs.receipts import JobSignature, store_config, write_receipt


@pytest.fixture
def create_run(tmp_path, monkeypatch):
    """Write each experiment's `samples.tsv` and receipt. Responses contain the LM's name."""

    def handle_request(request):
        if request.headers["Authorization"] == "Bearer revoked":
            return make_error_response(401)
        return make_stream_response(
            f"1. ask {json.loads(request.body)['model']} 2. leave", chat=True
        )

    def write_run(**config):
        lms = {
            name: {"model": name, "kind": "zero-shot", "base_url": url}
            for name in ("z", "preferred")
        }
        settings = merge_configs(lms=lms, use_lms=["preferred", "z"], **config)
        run = RunDirectory.from_path(tmp_path)
        config_name = store_config(run, settings.model_dump(mode="json"))
        for lm in lms:
            for prompt in settings.prompts:
                for seed in settings.seeds:
                    directory = run.root / EXPERIMENT_DIRECTORY.format(
                        lm=lm, prompt=prompt, fold=1, seed=seed
                    )
                    directory.mkdir(parents=True)
                    (directory / "samples.tsv").touch()
                    write_receipt(
                        run, directory / "samples.tsv", JobSignature({}, []), config=config_name
                    )
        return tmp_path

    def reject_download(name):
        raise SifError(f"download of {name}")

    monkeypatch.setattr(trained_run, "fetch_model", reject_download)
    with run_http_server(handle_request) as url:
        yield write_run


def test_first_configured_lm_generates_without_an_unused_critic(create_run):
    table = frames.generate("making tea", results=create_run(methods=["paper"]), keep=1)
    assert table["event"].tolist() == ["ask preferred", "leave"]


def test_first_configured_prompt_and_seed_are_used(create_run):
    results = create_run(prompts=["sequence", "direct"], seeds=[7, 2])
    directory = TrainedRun(results).select_generator().examples.parent
    assert directory.match("lm_preferred/prompt_sequence/fold_1/seed_7")


@pytest.mark.parametrize(
    ("methods", "critic", "expected"), [(["refined"], None, "lab/a"), (["paper"], "lab/b", "lab/b")]
)
def test_critic_comes_from_run_or_option(create_run, methods, critic, expected):
    results = create_run(methods=methods, refined={"critic": "lab/a"})
    with pytest.raises(SifError, match=f"download of {expected}"):
        frames.generate("making tea", results=results, critic=critic)


def test_api_key_env_option_selects_variable(create_run, monkeypatch):
    monkeypatch.setenv("LAB_API_KEY", "revoked")
    results = create_run(methods=["paper"])
    with pytest.raises(SifError, match="Check LAB_API_KEY"):
        frames.generate("making tea", results=results, api_key_env="LAB_API_KEY")
    with pytest.raises(SifError, match="not its value"):
        frames.generate("making tea", results=results, api_key_env="sk-secret")

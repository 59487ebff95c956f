"""Fetching models from local directories and from a mock hub on loopback."""

import hashlib
import json
import logging
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants
from huggingface_hub.hf_api import api

from loopback import run_http_server
from sif.errors import SifError
from sif.io.files import hash_file, list_files
from sif.models.hub.loading import (
    fetch_model,
    find_base_directory,
    find_tokenizer_directory,
    get_model_directory,
    is_encoder_decoder,
)
from sif.runs.pretrained import ModelRevision

COMMIT = "c0ffee" + "0" * 34


def make_weights(megabytes=0):
    return safetensors.numpy.save({"weight": np.zeros(megabytes * 10**6, np.uint8)})


METADATA_FILES = {"config.json": {"dtype": "bfloat16"}, "tokenizer.json": {}}
SINGLE_FILE_MODEL = {**METADATA_FILES, "model.safetensors": make_weights(2)}
SHARDS = {"model-1-of-2.safetensors": make_weights(2), "model-2-of-2.safetensors": make_weights(4)}
SHARDED_MODEL = {
    **METADATA_FILES,
    **SHARDS,
    "model.safetensors.index.json": {"weight_map": dict(enumerate(SHARDS))},
}
DUPLICATE_WEIGHTS = dict.fromkeys(
    ("consolidated.safetensors", "model.fp16.safetensors", "pytorch_model.bin"), make_weights(6)
)


def encode_content(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(encode_content(content))
    return str(directory)


def list_downloaded_files(pretrained):
    directory = Path(get_model_directory(pretrained))
    return {str(file.relative_to(directory)) for file in list_files(directory)}


def make_adapter_files(base, revision=None):
    config = {"base_model_name_or_path": base, "revision": revision}
    return {"adapter_config.json": config, "adapter_model.safetensors": make_weights()}


class MockHub:
    def __init__(self):
        self.repositories, self.gated_repositories, self.requested_paths = {}, set(), []

    def __call__(self, request):
        path = unquote(urlsplit(request.path).path)
        self.requested_paths.append(path)
        owner, repository, *path_parts = path.removeprefix("/api/models").strip("/").split("/")
        name = f"{owner}/{repository}"
        if name not in self.repositories:
            return 404, {"X-Error-Code": "RepoNotFound"}, {}
        if path_parts[1] not in ("main", COMMIT):
            return 404, {"X-Error-Code": "RevisionNotFound"}, {}
        files = {file: encode_content(content) for file, content in self.repositories[name].items()}
        if path_parts[0] == "revision":
            return 200, {}, {"id": name, "sha": COMMIT}
        etags = {file: hashlib.sha1(content).hexdigest() for file, content in files.items()}
        if path_parts[0] == "tree":
            listing = [
                {"path": file, "size": len(files[file]), "oid": etags[file]} for file in files
            ]
            return 200, {}, [{"type": "file", **entry} for entry in listing]
        if (
            name in self.gated_repositories
            and request.headers["Authorization"] != "Bearer accepted"
        ):
            return 401, {"X-Error-Code": "GatedRepo"}, {}
        file = "/".join(path_parts[2:])
        return 200, {"X-Repo-Commit": COMMIT, "ETag": etags[file]}, files[file]


@pytest.fixture
def hub(tmp_path, monkeypatch, caplog):
    """Patch the client's constants, since it reads HF_ENDPOINT and others at import time."""
    caplog.set_level(logging.INFO, "sif")
    mock_hub = MockHub()
    with run_http_server(mock_hub) as url:
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(api, "endpoint", url)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("HF_TOKEN", "of-another-account")
        yield mock_hub


def test_duplicate_weights_are_downloaded_and_counted_once(hub, tmp_path, caplog):
    hub.repositories["lab/lm"] = files = {
        **SHARDED_MODEL,
        **DUPLICATE_WEIGHTS,
        "onnx/config.json": {},
    }
    pretrained = fetch_model("lab/lm")
    assert pretrained == ModelRevision("lab/lm", COMMIT, 3)
    assert list_downloaded_files(pretrained) == set(SHARDED_MODEL)
    assert "Downloading lab/lm: 6.0 MB" in caplog.messages
    assert fetch_model(write_files(tmp_path / "local", files)).million_parameters == 3


@pytest.mark.parametrize("variable", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
def test_very_large_timeout_does_not_overflow(hub, monkeypatch, variable):
    monkeypatch.setattr(constants, variable, 10**9)
    hub.repositories["lab/lm"] = SHARDED_MODEL
    assert list_downloaded_files(fetch_model("lab/lm")) == set(SHARDED_MODEL)


def test_chat_template_and_encoder_modules_are_downloaded(hub):
    required_files = {
        **SINGLE_FILE_MODEL,
        "chat_template.jinja": b"{{ messages }}",
        "modules.json": [{"path": path} for path in ("", "1_Pooling", "2_Dense", "3_Normalize")],
        "1_Pooling/config.json": {},
        "2_Dense/config.json": {},
        "2_Dense/model.safetensors": b"dense",
    }
    hub.repositories["lab/encoder"] = {
        **required_files,
        "2_Dense/pytorch_model.bin": b"",
        "x/a.json": {},
    }
    assert list_downloaded_files(fetch_model("lab/encoder")) == set(required_files)


@pytest.mark.parametrize("with_listing", [True, False])
def test_cached_pinned_revision_makes_no_request_or_output(
    hub, tmp_path, caplog, capfd, with_listing
):
    hub.repositories["lab/lm"] = SHARDED_MODEL
    expected = fetch_model(f"lab/lm@{COMMIT}")
    if not with_listing:
        shutil.rmtree(tmp_path / "cache/models--lab--lm/trees")
    hub.requested_paths.clear(), caplog.clear(), capfd.readouterr()
    assert fetch_model(f"lab/lm@{COMMIT}") == expected
    assert list_downloaded_files(ModelRevision("lab/lm", COMMIT, 3)) == set(SHARDED_MODEL)
    assert (hub.requested_paths, caplog.messages, *capfd.readouterr()) == ([], [], "", "")


@pytest.mark.parametrize("deleted_file", SHARDED_MODEL)
def test_file_missing_from_cache_is_downloaded(hub, deleted_file):
    hub.repositories["lab/lm"] = SHARDED_MODEL
    Path(get_model_directory(fetch_model("lab/lm")), deleted_file).unlink()
    assert list_downloaded_files(ModelRevision("lab/lm", COMMIT, 3)) == set(SHARDED_MODEL)


def test_offline_mode_uses_cache(hub, monkeypatch):
    hub.repositories["lab/lm"] = SINGLE_FILE_MODEL
    online_revision = fetch_model("lab/lm")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fetch_model("lab/lm") == online_revision
    with pytest.raises(SifError, match="set HF_HOME to a directory that all nodes share"):
        get_model_directory(ModelRevision("lab/other", COMMIT, 1))


def test_gated_model_error_mentions_license_and_token(hub, monkeypatch, caplog):
    hub.repositories["lab/lm"] = SINGLE_FILE_MODEL
    hub.gated_repositories.add("lab/lm")
    with pytest.raises(SifError, match=r"gated\. Accept its license at .*lab/lm.* HF_TOKEN"):
        fetch_model("lab/lm")
    assert "Downloading" not in caplog.text
    monkeypatch.setenv("HF_TOKEN", "accepted")
    assert list_downloaded_files(fetch_model("lab/lm")) == set(SINGLE_FILE_MODEL)


@pytest.mark.parametrize("model", ["lab/typo", "lab/lm@typo", "/no/such/directory"])
def test_unknown_model_is_rejected(hub, model):
    hub.repositories["lab/lm"] = SINGLE_FILE_MODEL
    with pytest.raises(SifError, match=f"`{model}` is not a local directory"):
        fetch_model(model)


@pytest.mark.parametrize(
    ("missing_file", "message"),
    [
        ("tokenizer.json", "has no tokenizer"),
        ("config.json", "lacks config.json or weights"),
        ("model-2-of-2.safetensors", "lacks model-2-of-2.safetensors"),
    ],
)
def test_incomplete_model_is_rejected(hub, tmp_path, missing_file, message):
    hub.repositories["lab/lm"] = files = {
        name: content for name, content in SHARDED_MODEL.items() if name != missing_file
    }
    for model in ("lab/lm", write_files(tmp_path / "local", files)):
        with pytest.raises(SifError, match=message):
            fetch_model(model)


def test_local_revision_is_hash_of_file_hashes(tmp_path):
    directory = write_files(
        tmp_path / "a@b", {**SHARDED_MODEL, "README.md": b"", "checkpoint/config.json": {}}
    )
    hashes = "".join(hash_file(Path(directory, name)) for name in sorted(SHARDED_MODEL))
    assert fetch_model(directory).revision == hashlib.sha256(hashes.encode()).hexdigest()
    assert get_model_directory(fetch_model(directory)) == directory


@pytest.mark.parametrize("revision", [None, COMMIT])
def test_fetching_adapter_fetches_base_model(hub, tmp_path, revision):
    config = {"dtype": "bfloat16", "is_encoder_decoder": True}
    hub.repositories["lab/lm"] = {**SHARDED_MODEL, "config.json": config}
    hub.repositories["lab/adapter"] = make_adapter_files("lab/lm", revision)
    for model in (
        "lab/adapter",
        write_files(tmp_path / "local", make_adapter_files("lab/lm", revision)),
    ):
        pretrained = fetch_model(model)
        hub.requested_paths.clear()
        assert pretrained.million_parameters == 3
        directory = get_model_directory(pretrained)
        assert is_encoder_decoder(directory)
        assert find_tokenizer_directory(directory) == find_base_directory(directory)
        assert not hub.requested_paths


def test_adapter_with_missing_or_changed_base_is_rejected(hub, tmp_path):
    base = fetch_model(write_files(tmp_path / "base", SINGLE_FILE_MODEL))
    adapter_directory = write_files(
        tmp_path / "tuned", make_adapter_files(base.model, base.revision)
    )
    assert fetch_model(adapter_directory).million_parameters == 1
    write_files(tmp_path / "base", {"model.safetensors": make_weights(1)})
    with pytest.raises(SifError, match="have changed since the adapter"):
        fetch_model(adapter_directory)
    shutil.rmtree(base.model)
    with pytest.raises(SifError, match="is an adapter, and needs its base model"):
        fetch_model(adapter_directory)
    with pytest.raises(SifError, match="names no base model"):
        fetch_model(write_files(tmp_path / "tuned", make_adapter_files(adapter_directory)))

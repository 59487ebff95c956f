"""Downloading a revision of a model into the Hugging Face cache, and finding it there."""

import glob
import logging
import re
from pathlib import Path

from huggingface_hub import (
    constants,
    get_cached_repo_tree,
    snapshot_download,
    try_to_load_from_cache,
)
from huggingface_hub.errors import CachedRepoTreeNotFoundError, GatedRepoError, HFValidationError
from huggingface_hub.utils.tqdm import disable_progress_bars

from sif.errors import SifError
from sif.io.model_files import (
    ADAPTER_CONFIG_FILE,
    CONFIG_FILE,
    INDEX_FILES,
    check_model_complete,
    select_required_files,
)

log = logging.getLogger(__name__)

COMMIT_HASH = re.compile(r"[0-9a-f]{40}")
MAX_TIMEOUT_SECONDS = 24 * 24 * 3600  # larger values overflow the socket timeout


def download_snapshot(name: str, revision: str) -> Path:
    """Download a revision's missing files and return its directory. The hub resolves a branch."""
    if COMMIT_HASH.fullmatch(revision) and (directory := find_cached_snapshot(name, revision)):
        return directory
    model = name if revision == "main" else f"{name}@{revision}"
    try:
        return _download_required_files(name, revision)
    except GatedRepoError:
        raise SifError(
            f"The model `{model}` is gated. Accept its license at https://huggingface.co/{name}, "
            "and set HF_TOKEN to an access token of that account."
        ) from None
    except Exception as error:  # the client raises many types, all with the same fix
        cause = str(error).strip().partition("\n")[0]
        raise SifError(
            f"The model `{model}` is not a local directory, and the Hugging Face hub did not "
            f"provide it ({cause}). Check its name and the network. "
            "A private model needs HF_TOKEN."
        ) from None


def find_cached_snapshot(name: str, revision: str) -> Path | None:
    """Return the revision's directory, or None unless it is completely cached."""
    try:
        config_paths = [
            try_to_load_from_cache(name, file_name, revision=revision)
            for file_name in (CONFIG_FILE, ADAPTER_CONFIG_FILE)
        ]
        directory = next(
            (Path(path).parent for path in config_paths if isinstance(path, str)), None
        )
        if not directory or _get_missing_file_sizes(name, directory):
            return None
        check_model_complete(directory, name)
    except HFValidationError, SifError:
        return None
    return directory


def _download_required_files(name: str, revision: str) -> Path:
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_TIMEOUT_SECONDS)
    with disable_progress_bars():  # these small files list the other required files
        initial_files = [CONFIG_FILE, ADAPTER_CONFIG_FILE, *INDEX_FILES]
        directory = Path(snapshot_download(name, revision=revision, allow_patterns=initial_files))
    if missing_sizes := _get_missing_file_sizes(name, directory):
        log.info("Downloading %s: %s", name, _format_size(sum(missing_sizes.values())))
        snapshot_download(
            name, revision=directory.name, allow_patterns=[*map(glob.escape, missing_sizes)]
        )
    return directory


def _get_missing_file_sizes(name: str, directory: Path) -> dict[str, int]:
    """Return the size in bytes of each required file that the snapshot lacks."""
    try:
        sizes = {
            file.path: file.size for file in get_cached_repo_tree(name, revision=directory.name)
        }
    except CachedRepoTreeNotFoundError:  # another program filled the cache without a file listing
        return {}
    absent_sizes = {file: size for file, size in sizes.items() if not (directory / file).exists()}
    required_files = [
        file for file in INDEX_FILES if file in absent_sizes
    ] or select_required_files(directory, sizes)
    return {file: absent_sizes[file] for file in required_files if file in absent_sizes}


def _format_size(byte_count: int) -> str:
    return (
        f"{byte_count / 1e9:.1f} GB"
        if byte_count >= 1e9
        else f"{max(byte_count / 1e6, 0.1):.1f} MB"
    )

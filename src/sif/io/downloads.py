"""Downloading data sets by manifest. It needs the network, so it runs in a local rule."""

import logging
import shutil
import tarfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pooch
import requests
from tenacity import RetryCallState, retry, retry_if_exception, stop_after_attempt, wait_exponential
from tqdm import tqdm
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from sif.errors import SifError
from sif.io.files import StrPath, atomic_write
from sif.io.tables import read_table

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 6
MAX_WAIT_SECONDS = 600  # a longer Retry-After fails the download
TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
LOCAL_COPY_HINT = (
    "Set the data set's config key to the path of a local copy: `corpus`, `novel_references`, "
    "`posts`, or `train_dialogues` and `valid_dialogues`."
)


def download_dataset(
    manifest: StrPath, base_url: str, cache_directory: Path, output_directory: StrPath
) -> None:
    """Download the files of `manifest` to `output_directory`, and verify their hashes.

    Only the listed `members` of an archive are extracted. Completed files are kept in
    `cache_directory`, so that an interrupted download resumes.
    """
    pooch.get_logger().setLevel("WARNING")
    for row in tqdm(list(read_table(manifest, ["file", "sha256"])), "downloading", unit="file"):
        url = f"{base_url.rstrip('/')}/{quote(row['file'])}"
        target_path = cache_directory / row["file"]
        try:
            _download_file(url, row["sha256"], target_path)
        except (OSError, ValueError) as error:
            raise SifError(
                f"Cannot download {url}: {error} "
                f"{LOCAL_COPY_HINT} Or set a mirror under `urls`, such as `urls.descript`."
            ) from None
        if members := row.get("members", "").split():
            _extract_members(target_path, members)
    with atomic_write(output_directory) as temporary_path:
        shutil.move(cache_directory, temporary_path)


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return (
            error.response.status_code in TRANSIENT_STATUSES
            and _get_retry_after_seconds(error) <= MAX_WAIT_SECONDS
        )
    truncation_error = requests.exceptions.ChunkedEncodingError
    return isinstance(error, requests.ConnectionError | requests.Timeout | truncation_error)


def _get_retry_after_seconds(error: BaseException | None) -> float:
    """Parse the Retry-After header, which holds seconds or a date. Return 0 if it is absent."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        with suppress(InvalidHeader):
            return Retry().get_retry_after(error.response.raw) or 0
    return 0


def _get_retry_delay(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(_get_retry_after_seconds(error), wait_exponential()(state))


@retry(
    retry=retry_if_exception(_is_transient),
    stop=stop_after_attempt(MAX_ATTEMPTS),
    wait=_get_retry_delay,
    before_sleep=lambda state: log.warning(
        "%s failed. Retrying in %.0f s.", state.args[0], state.upcoming_sleep
    ),
    reraise=True,
)
def _download_file(url: str, sha256: str, target_path: Path) -> None:
    pooch.retrieve(url, f"sha256:{sha256}", target_path.name, target_path.parent)


def _extract_members(archive: Path, member_names: list[str]) -> None:
    with tarfile.open(archive) as tar_file:
        for member in tar_file:
            name = Path(member.name).name
            if name in member_names and (content := tar_file.extractfile(member)):
                archive.with_name(name).write_bytes(content.read())
    if missing_names := [name for name in member_names if not archive.with_name(name).exists()]:
        raise SifError(f"{archive} lacks the member {missing_names[0]}. {LOCAL_COPY_HINT}")

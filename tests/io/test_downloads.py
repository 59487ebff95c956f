"""Downloading data sets from a loopback server."""

import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from urllib.parse import unquote

import pytest

from loopback import run_http_server
from sif.bundle import RESOURCES
from sif.errors import SifError
from sif.io import downloads
from sif.io.downloads import download_dataset
from sif.io.files import hash_file
from sif.io.tables import read_table, write_table


@pytest.fixture
def serve_directory():
    servers = []

    def start_server(directory):
        server = ThreadingHTTPServer(
            ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}"

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def server_root(tmp_path):
    directory = tmp_path / "site"
    directory.mkdir()
    for name in ("one's file.txt", "two.txt"):
        (directory / name).write_text(name)
    rows = [{"file": file.name, "sha256": hash_file(file)} for file in sorted(directory.iterdir())]
    write_table(tmp_path / "manifest.tsv", ("file", "sha256"), rows)
    return directory


def test_hash_mismatch_leaves_no_output_and_retry_resumes(tmp_path, server_root, serve_directory):
    run_download = partial(
        download_dataset,
        tmp_path / "manifest.tsv",
        serve_directory(server_root),
        tmp_path / "cache",
        tmp_path / "out",
    )
    (server_root / "two.txt").write_text("tampered")
    with pytest.raises(SifError, match=r"Cannot download .*two\.txt"):
        run_download()
    assert not (tmp_path / "out").exists()

    (server_root / "two.txt").write_text("two.txt")
    (server_root / "one's file.txt").unlink()  # already cached
    run_download()
    assert (tmp_path / "out/one's file.txt").read_text() == "one's file.txt"


@pytest.fixture
def retry_delays(monkeypatch):
    seconds = []
    monkeypatch.setattr(downloads._download_file.retry, "sleep", seconds.append)
    return seconds


def download_with_failures(failures, server_root):
    def handle_request(request):
        return next(failures, None) or (200, {}, unquote(request.path[1:]).encode())

    with run_http_server(handle_request) as url:
        download_dataset(
            server_root.parent / "manifest.tsv",
            url,
            server_root.parent / "cache",
            server_root.parent / "out",
        )


def test_download_uses_exponential_backoff_and_retry_after(server_root, retry_delays):
    truncated_response = 200, {"Content-Length": 99}, b"half"
    busy_responses = [
        (503, {}, b""),
        (429, {"Retry-After": 40}, b""),
        (503, {"Retry-After": "soon"}, b""),
    ]
    download_with_failures(iter([*busy_responses, truncated_response]), server_root)
    assert retry_delays == [1, 40, 4, 8]
    assert (server_root.parent / "out/one's file.txt").read_text() == "one's file.txt"


@pytest.mark.parametrize(
    ("status", "headers", "retry_count"),
    [(503, {}, 5), (404, {}, 0), (429, {"Retry-After": "Fri, 31 Dec 2100 23:59:59 GMT"}, 0)],
)
def test_permanent_failure_stops_retries(server_root, retry_delays, status, headers, retry_count):
    with pytest.raises(SifError, match=f"Cannot download .*{status}"):
        download_with_failures(repeat((status, headers, b"")), server_root)
    assert len(retry_delays) == retry_count


def test_dialogues_rule_reads_downloaded_archive(fresh, tmp_path, serve_directory):
    (member_row,) = read_table(RESOURCES / "manifests/convai2.tsv", ())
    with tarfile.open(tmp_path / member_row["file"], "w:gz") as archive:
        for name in (*member_row["members"].split(), "../unlisted.txt"):
            member, text = tarfile.TarInfo(name), f"1 hi\tfrom {name}\n".encode()
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    row = {**member_row, "sha256": hash_file(tmp_path / member_row["file"])}
    write_table(fresh.directory / "resources/manifests/convai2.tsv", list(row), [row])
    fresh.configure(
        train_dialogues=None, valid_dialogues=None, urls={"convai2": serve_directory(tmp_path)}
    )
    fresh.run("dialogues")
    assert fresh.read_table("connectives/pairs/valid.tsv")[0]["response"].startswith("from valid")
    assert not list(fresh.directory.rglob("unlisted.txt"))


def test_corpus_rule_downloads_descript(fresh, real_data, serve_directory):
    fresh.configure(corpus=None, urls={"descript": serve_directory(real_data / "descript")})
    fresh.run("corpus")
    rows = fresh.read_table("induction/corpus.tsv")
    assert len({row["scenario"] for row in rows}) == 40
    assert len({(row["scenario"], row["sample"]) for row in rows}) == 3936
    assert len(rows) == 32870

"""Opening, hashing and replacing files safely."""

import gzip
import hashlib
import io
import json
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from sif.errors import SifError

StrPath = str | Path

MAX_UNPACKED_BYTES = 200_000_000
STANDARD_STREAMS = {"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2}
DESCRIPTOR_PATH = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
HIDDEN_PREFIXES = (".", "~$")  # `~$` marks the lock file of an open workbook


def get_format_suffix(path: StrPath) -> str:
    """Return the lower-case suffix without `.gz`: `.tsv` for both a.TSV and a.tsv.gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def is_stream(path: StrPath) -> bool:
    """Whether `path` is a pipe, a device or a file descriptor such as /dev/stderr."""
    path = Path(path)
    is_special = path.exists() and not (path.is_file() or path.is_dir())
    return is_special or _get_descriptor(path) is not None


def _get_descriptor(path: StrPath) -> int | None:
    match = DESCRIPTOR_PATH.fullmatch(str(path))
    return int(match[1]) if match and Path(path).exists() else STANDARD_STREAMS.get(str(path))


def check_unpacked_size(size: int, path: StrPath) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise SifError(
            f"{path} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB, the limit. Unpack it, or "
            "save it as CSV: uncompressed files have no limit."
        )


@contextmanager
def open_bytes(path: StrPath) -> Iterator[BinaryIO]:
    """Open an input file, and decompress it if its suffix is `.gz`."""
    try:
        with Path(path).open("rb") as file:
            yield _decompress_gzip(file, path) if Path(path).suffix.lower() == ".gz" else file
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise SifError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _decompress_gzip(file: BinaryIO, path: StrPath) -> BinaryIO:
    try:
        content = gzip.GzipFile(fileobj=file).read(MAX_UNPACKED_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise SifError(f"{path} is not a complete gzip file ({error}). Copy it again.") from None
    check_unpacked_size(len(content), path)
    return io.BytesIO(content)


@contextmanager
def open_text(path: StrPath) -> Iterator[TextIO]:
    """Open a UTF-8 input file without newline translation."""
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, "utf-8-sig", newline="") as text_file:
            yield text_file
    except UnicodeDecodeError:
        raise SifError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


@contextmanager
def open_output(path: StrPath) -> Iterator[TextIO]:
    """Open a file to be written atomically. A pipe or a device is written to directly."""
    try:
        with ExitStack() as stack:
            target: Path | int = Path(path)
            if (descriptor := _get_descriptor(path)) is not None:
                target = os.dup(descriptor)  # reopening would overwrite the other writer's output
            elif not is_stream(path):
                target = stack.enter_context(atomic_write(path))
            yield stack.enter_context(open(target, "w", encoding="utf-8", newline=""))  # noqa: PTH123
    except (FileExistsError, FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise SifError(f"Cannot write {path}: {error.strerror}. Use another path.") from None


@contextmanager
def atomic_write(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, and rename it to `path` on success."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{target.name}.draft")
    remove_path(temporary_path)  # a killed job may have left it
    try:
        yield temporary_path
        # A network file system may report a full disk only on fsync.
        for written_path in list_files(temporary_path):
            with written_path.open("rb") as file:
                os.fsync(file.fileno())
        if temporary_path.is_dir():
            remove_path(target)
        temporary_path.replace(target)
    finally:
        remove_path(temporary_path)


def remove_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def list_files(path: Path) -> list[Path]:
    """Return `[path]` for a file, or a directory's non-hidden files, recursively."""
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.is_file()
        and not any(part.startswith(HIDDEN_PREFIXES) for part in file.relative_to(path).parts)
    )


def find_input_files(path: StrPath, suffixes: tuple[str, ...]) -> list[Path]:
    """Return `[path]` for a file, or a directory's files that have one of `suffixes`."""
    path = Path(path)
    if not path.exists():
        raise SifError(f"{path} does not exist.")
    if not path.is_dir():
        return [path]
    if matches := [file for file in list_files(path) if get_format_suffix(file) in suffixes]:
        return matches
    raise SifError(f"The directory {path} contains no {' or '.join(suffixes)} file.")


def hash_file(path: StrPath) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_json(path: StrPath, content: object) -> None:
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(json.dumps(content, indent=1), encoding="utf-8")

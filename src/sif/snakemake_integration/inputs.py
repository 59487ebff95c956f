"""Declaring users' paths as the inputs of rules."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from sif.io.files import StrPath

LINK_DIRECTORY = Path(".snakemake", "inputs")


def escape_input(path: StrPath) -> str:
    """Snakemake reads braces in any input as wildcards, so such a path is replaced by a symlink."""
    target = Path(path).expanduser()
    if not re.search("[{}]", str(target)):
        return str(target)
    digest = hashlib.sha256(bytes(target.absolute())).hexdigest()[:12]
    link = LINK_DIRECTORY / digest / re.sub("[{}]", "_", target.name)
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(target.absolute())
    return str(link)

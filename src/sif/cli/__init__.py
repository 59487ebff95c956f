"""The entry point of the `sif` command. Imports are lazy, to keep `--help` fast."""

import io
import logging
import os
import signal
import sys
from collections.abc import Sequence

from sif.cli.options import build_parser
from sif.errors import SifError
from sif.startup import raise_gc_threshold
lazy from sif.cli.handlers import HANDLERS


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    namespace, unknown_arguments = parser.parse_known_args(argv)
    options = vars(namespace)
    command = options.pop("command")
    if command in ("run", "plan"):
        options["snakemake_arguments"] = unknown_arguments
    elif unknown_arguments:
        parser.error(f"unrecognized arguments: {' '.join(unknown_arguments)}")
    raise_gc_threshold()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # tables are UTF-8 in every locale
    logging.basicConfig(format="%(message)s")
    logging.getLogger("sif").setLevel(logging.INFO)
    try:
        HANDLERS[command](**options)
        sys.stdout.flush()
    except SifError as error:
        print(f"sif: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # the consumer, such as `head`, closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return 0

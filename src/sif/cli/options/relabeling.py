"""The options of `sif relabel`."""

from sif.cli.options.shared import Subparsers, add_column_option


def add_relabel_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "relabel",
        help="correct the discourse connectives of texts",
        description="Print the rows with the `relabeled` text, the `old` and `new` connectives, "
        "their probabilities, and the `evidence` for each connective.",
    )
    parser.add_argument(
        "file", help="a table with `text` and optionally `prompt`, or one text per line"
    )
    add_column_option(parser, "--columns", "the file", "text=response")
    parser.add_argument(
        "--results",
        metavar="DIR",
        help="use this run's tuned model; default: ModernBERT-large as pretrained",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help="change a connective less probable than this, if its relation is improbable too; "
        "default: calibrated",
    )

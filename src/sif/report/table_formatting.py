"""Writing a table of plain text as LaTeX or Markdown, with every special character escaped."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import ascii_letters

LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": "{}`{}",  # braces prevent the ligatures for quotation marks and dashes
    "'": "'{}",
    "-": "-{}",
    "\N{EN DASH}": "--",
    **{letter: f"\\{name}{{}}" for letter, name in zip("øØłŁ", "oOlL", strict=True)},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}"},
}
LATEX_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
MARKDOWN_SPECIAL_PATTERN = re.compile(r"[\\`*_\[\]<>|&~$]")

LATEX_TEMPLATE = r"""
%% Needs \usepackage{booktabs,graphicx}. A table that is too wide is scaled down.
\begin{table*}
\centering\small
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
\begin{tabular}{l%(columns)s}
\toprule
%(rows)s
\bottomrule
\end{tabular}}
\caption{%(caption)s}
\label{tab:%(label)s}
\end{table*}
""".lstrip()


class BoldText(str):
    """The text of a cell that is typeset in bold."""


TableRow = Sequence[str]


@dataclass(frozen=True)
class FormattedTable:
    label: str
    """For cross-references in LaTeX. It is the only field that is not escaped."""
    caption: str
    header: TableRow
    row_groups: Sequence[Sequence[TableRow]]
    """LaTeX separates the groups with a horizontal rule."""

    def render_latex(self) -> str:
        row_groups = (
            "\n".join(
                _format_row(row, escape_latex, r"\textbf{%s}", " & ") + r" \\" for row in group
            )
            for group in ([self.header], *self.row_groups)
        )
        return LATEX_TEMPLATE % {
            "columns": "c" * (len(self.header) - 1),
            "rows": "\n\\midrule\n".join(row_groups),
            "caption": escape_latex(self.caption),
            "label": self.label,
        }

    def render_markdown(self) -> str:
        alignment = ["---", *["---:"] * (len(self.header) - 1)]
        rows = self.header, alignment, *(row for group in self.row_groups for row in group)
        lines = (f"| {_format_row(row, escape_markdown, '**%s**', ' | ')} |" for row in rows)
        return "\n".join([*lines, "", escape_markdown(self.caption), ""])


def escape_latex(text: str) -> str:
    """Pure ASCII, for any engine. A character that TeX's basic fonts lack becomes `U+03B1`."""
    escaped = "".join(
        map(_escape_latex_character, unicodedata.normalize("NFC", _collapse_whitespace(text)))
    )
    return re.sub(r"(?<=[-']){}(?![-'])", "", escaped)  # keep braces only within a ligature


def escape_markdown(text: str) -> str:
    return MARKDOWN_SPECIAL_PATTERN.sub(r"\\\g<0>", _collapse_whitespace(text))


def _escape_latex_character(character: str) -> str:
    if character in LATEX_ESCAPES or " " <= character <= "~":
        return LATEX_ESCAPES.get(character, character)
    decomposed = unicodedata.normalize("NFD", character)
    if decomposed[0] in ascii_letters and (accent := LATEX_ACCENTS.get(decomposed[1:])):
        return f"\\{accent}{{{decomposed[0]}}}"
    return f"(U+{ord(character):04X})"


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def _format_row(
    row: TableRow, escape: Callable[[str], str], bold_template: str, separator: str
) -> str:
    return separator.join(
        bold_template % escape(cell) if isinstance(cell, BoldText) else escape(cell) for cell in row
    )

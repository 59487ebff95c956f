"""Paths into a column of JSON, such as `response.choices[0].text`, in JMESPath syntax."""

import json
import re
from dataclasses import dataclass
from typing import Self

lazy import jmespath
lazy from jmespath.exceptions import JMESPathError

from sif.errors import SifError
from sif.io.formats import format_field, replace_lone_surrogates

COLUMN_AND_EXPRESSION = re.compile(r"(?:\$\.)?([^.\[]+)([.\[].+)")
DOTTED_INDEX = re.compile(r"\.(-?[0-9]+)(?![^.\[])")


@dataclass(frozen=True)
class JsonPath:
    column: str
    expression: str
    """The part after the column name, which starts with `.` or `[`."""

    @classmethod
    def from_string(cls, text: str) -> Self | None:
        """Return None for a plain column name. `choices.0` is accepted for `choices[0]`."""
        match = COLUMN_AND_EXPRESSION.fullmatch(text.strip())
        return cls(match[1], DOTTED_INDEX.sub(r"[\1]", match[2])) if match else None

    def extract_value(self, json_text: str, location: str) -> str:
        """Evaluate the path on the JSON in `json_text`. Errors name `location`."""
        prefix = f"{location}: the path `{self.column}{self.expression}`"
        try:
            document = json.loads(json_text)
            value = jmespath.search(f"@{self.expression}", document)
        except JMESPathError:
            raise SifError(
                f"{prefix} is not valid JMESPath. Write it like choices[0].text or steps[].name."
            ) from None
        except ValueError, RecursionError:
            raise SifError(
                f"{prefix} needs JSON, but `{self.column}` is {json_text[:80]!r}."
            ) from None
        # A projection over a missing key gives an empty list.
        if value is None or (value == [] and self._has_projected_items(document)):
            raise SifError(
                f"{prefix} matches no value in {json_text[:80]!r}. Keys are case-sensitive, "
                "and a list needs [0] for one item or [] for all."
            )
        return replace_lone_surrogates(format_field(value))

    def _has_projected_items(self, document: object) -> bool:
        list_path, *projection = re.split(r"\[\*?\]", self.expression, maxsplit=1)
        return bool(projection and jmespath.search(f"@{list_path}", document))

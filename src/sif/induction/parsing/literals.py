"""Lists of steps that are written as JSON or Python."""

import ast
import json
import re
import warnings
from typing import Any

from sif.io.formats import replace_lone_surrogates

STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
# NumPy prints an array without commas.
PYTHON_LIST = re.compile(rf"[\[(]\s*(?:(?:{STRING.pattern})\s*+,?\s*+)++[\])]")
LITERAL_START = re.compile(r"""\[\s*["'{]|\{\s*["']""")
LITERAL_BLOCK = re.compile(rf"^(?:{LITERAL_START.pattern})(?s:.*[\]}}]$|.*)", re.MULTILINE)
EVENT_KEYS = ("event", "text", "description", "action", "instruction", "step", "name")
ASSISTANT_ROLES = ("assistant", "model", "gpt")


def parse_list_literal(text: str) -> list[str] | None:
    """Return the strings of a JSON or Python list, or None if `text` is not one."""
    if not text.startswith(("[", "(", "{")):
        return None
    try:
        items = _extract_steps(json.loads(text))
    except ValueError, RecursionError:
        items = _parse_python_strings(text)
    return None if items is None else list(map(replace_lone_surrogates, items))


def _parse_python_strings(text: str) -> list[str] | None:
    if not PYTHON_LIST.fullmatch(text):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # invalid escapes, as in "C:\dir"
            return [ast.literal_eval(string) for string in STRING.findall(text)]
    except SyntaxError, ValueError:
        return None


def _extract_steps(value: object) -> list[str] | None:
    """Extract the steps of ["a"], [{"step": 1, "text": "a"}], {"steps": ["a"]} or {"1": "a"}."""
    while isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        (value,) = value  # as in lm-evaluation-harness's `resps`
    if _is_message(value):
        value = [value]
    elif isinstance(value, dict):
        lists = [member for member in value.values() if isinstance(member, list)]
        if len(lists) == 1:
            value = lists[0]
        elif all(key[-1:].isdigit() for key in value):
            value = list(value.values())
    if not isinstance(value, list):
        return None
    if value and all(map(_is_message, value)):
        return _get_last_reply(value)
    items = [_get_event_text(item) if isinstance(item, dict) else item for item in value]
    return items if all(isinstance(item, str) for item in items) else None  # type: ignore[return-value]


def _is_message(value: object) -> bool:
    """Whether `value` is a chat message in OpenAI's or ShareGPT's format."""
    keys = value.keys() if isinstance(value, dict) else set()
    return keys >= {"role", "content"} or keys >= {"from", "value"}


def _get_last_reply(messages: list[dict[str, Any]]) -> list[str] | None:
    """Return the text of the last assistant message as a one-item list."""
    for message in reversed(messages):
        if message.get("role", message.get("from")) in ASSISTANT_ROLES:
            content = message.get("content", message.get("value")) or ""
            if isinstance(content, list):
                parts = (part.get("text") for part in content if isinstance(part, dict))
                content = "\n".join(part for part in parts if isinstance(part, str))
            return [content] if isinstance(content, str) else None
    return None


def _get_event_text(step: dict[str, object]) -> object:
    return next((step[key] for key in EVENT_KEYS if isinstance(step.get(key), str)), None)

"""Separating a reasoning model's answer from its chain of thought."""

import re

TAG_NAME = r"(?:think(?:ing)?|thought|reasoning|seed:think)"
REASONING_TAG = re.compile(
    rf"(?P<start_tag><{TAG_NAME}>|\[THINK\]|◁think▷)|</{TAG_NAME}>|\[/THINK\]|◁/think▷",
    re.IGNORECASE,
)
FIRST_STEP_MARKER = re.compile(
    r"(?<![^\s>*\]])(?:(?<!step )1[.)](?![0-9])|step ?1:)", re.IGNORECASE
)
ANSWER_ELEMENT = re.compile(r"\s*<answer>(.*?)(?:</answer>\s*)?", re.DOTALL)
# The harmony format of gpt-oss, with its special tokens and after a decoder has skipped them.
HARMONY_FINAL = re.compile(
    r"<\|channel\|>final(?: ?<\|constrain\|>\w+)?<\|message\|>|assistantfinal|\Afinal(?=[A-Z1])"
)
HARMONY_ANALYSIS = re.compile(
    r"\s*(?:(?:<\|start\|>assistant)?<\|channel\|>|(?:assistant)?analysis(?:[A-Z]|<\|message\|>))"
)
HARMONY_END = re.compile(r"<\|(?:return|end)\|>")


def remove_reasoning(text: str) -> str:
    """Return the answer, which is empty if `text` ends inside the reasoning."""
    *analysis_parts, final_part = HARMONY_FINAL.split(text)
    if analysis_parts:
        return HARMONY_END.split(final_part)[0]
    if HARMONY_ANALYSIS.match(text):
        return ""
    answer = _remove_tagged_reasoning(text)
    return match[1] if (match := ANSWER_ELEMENT.fullmatch(answer)) else answer


def _remove_tagged_reasoning(text: str) -> str:
    """Remove reasoning blocks, which may lack either tag. A tag mentioned in a step is kept."""
    last_list_start = max((match.start() for match in FIRST_STEP_MARKER.finditer(text)), default=-1)
    answer_start, block_start, has_inline_start_tag = 0, None, False
    for tag in REASONING_TAG.finditer(text):
        line_prefix = text[max(answer_start, tag.start() - 500) : tag.start()].rpartition("\n")[2]
        if not tag["start_tag"]:
            follows_word = line_prefix.endswith((" ", "`")) and LIST_MARKER.search(line_prefix)
            is_mention = bool(line_prefix.strip()) and (has_inline_start_tag or follows_word)
            if block_start is not None or tag.end() <= last_list_start or not is_mention:
                answer_start, block_start, has_inline_start_tag = tag.end(), None, False
        elif line_prefix.strip():
            has_inline_start_tag = True
        elif block_start is None:
            block_start = tag.start()
    return text[answer_start:block_start]


LIST_MARKER = re.compile(
    r"(?<![^\s>*])(?:\(?[0-9]{1,3}[.)](?![0-9])|step ?[0-9]{1,3}\b)|^ *[-*•] ",
    re.IGNORECASE | re.MULTILINE,
)

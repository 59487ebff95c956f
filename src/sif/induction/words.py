"""Word tokenization for any writing system."""

import unicodedata

import regex

# These writing systems have no spaces, so each character counts as a word.
UNSPACED_CHARACTER = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
CHARACTER_WORD = regex.compile(rf"{UNSPACED_CHARACTER}\p{{M}}*")
WORD = regex.compile(r"[\p{L}\p{M}\p{Nd}']+")


def separate_words(text: str) -> str:
    """Normalize `text` to NFC and put spaces around each character of `UNSPACED_CHARACTER`."""
    if text.isascii():
        return text
    return CHARACTER_WORD.sub(r" \g<0> ", unicodedata.normalize("NFC", text))


def split_words(text: str) -> list[str]:
    """Return the lower-case words of `text`, without punctuation."""
    return WORD.findall(separate_words(text.lower()))

"""Finding every connective of the lexicon that relates two clauses.

The paper requires only a verb somewhere on each side, which "i like cats and dogs , they are cute"
also has. Here a clause, or at least its predicate, must follow a conjunction.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

from sif.connectives.extraction.spans import ConnectiveSpan, find_first_connective
from sif.connectives.extraction.tagging import Token, tag_text
from sif.connectives.relations import ADVERBIAL, CONNECTIVES, COORDINATOR, LEXICON

PHRASES = sorted((tuple(connective.split()) for connective in LEXICON), key=len, reverse=True)
FIRST_WORDS = {phrase[0] for phrase in PHRASES}
LEXICON_PATTERN = re.compile(
    rf"\b(?:{'|'.join(phrase[-1] for phrase in PHRASES)})\b", re.IGNORECASE
)

WINDOW_SIZE = 40  # tokens on each side; keeps the time linear in text without punctuation
MAX_SUBJECT_TOKENS = 7

SENTENCE_ENDS = {".", "!", "?"}
# These are also prepositions or adverbs, or join phrases. The others nearly always start a clause.
AMBIGUOUS_CONNECTIVES = {"and", "so", "yet", "after", "before", "since", "until", "once", "though"}
GERUND_CONNECTIVES = {"after", "before", "since", "until"}
SUBJECT_PRONOUNS = {"i", "we", "he", "she", "they"}
PRONOUNS = SUBJECT_PRONOUNS | {"you", "u", "it", "there", "that", "this"}
# Chat spellings that the tagger's lexicon lacks.
SUBJECT_CONTRACTIONS = {"im", "ive", "thats", "theyre", "youre", "hes", "shes", "theres"}
CHAT_VERBS = {"dont", "doesnt", "didnt", "cant", "wont", "isnt", "wasnt", "havent", "cannot"}
# After these words, the key does not relate two clauses: "am so", "wonder if", "a while".
IDIOM_PREVIOUS_WORDS = {
    "so": {"am", "is", "are", "was", "were", "be", "'m", "'s", "'re", "think", "hope", "or"},
    "if": {"as", "what", "ask", "asked", "check", "know", "see", "sure", "wonder", "wondering"},
    "while": {"a"},
    "when": {"know", "ask", "asked", "wonder", "of", "for", "about"},
    "but": {"nothing", "anything", "everything"},
    "yet": {"not", "n't", "have", "has", "as"},
    "once": {"at", "for"},
    "then": {"by", "back", "since", "until", "till", "from", "even"},
}
# Nor does it before these words: "because of", "however much".
IDIOM_NEXT_WORDS = {
    **dict.fromkeys(("because", "instead", "as a result"), ("of",)),
    **dict.fromkeys(("in addition", "in contrast", "similarly"), ("to", "with")),
    "however": ("much", "many", "long", "hard"),
    "thus": ("far",),
    "then": ("again",),
}
# Except at the start of a clause, these only modify a verb: "made specifically for".
CLAUSE_INITIAL_ADVERBIALS = {
    "accordingly",
    "likewise",
    "otherwise",
    "similarly",
    "specifically",
    "afterwards",
}

FINITE_TAGS = {"VB", "VBP", "VBZ", "VBD", "VBN", "MD"}  # the tagger's VBN is often a past tense
NOUN_PHRASE_TAGS = ("DT", "CD", "NN", "JJ", "POS", "PRP", "RB", "EX")
INTRODUCTORY_TAGS = ("IN", "W", "TO", "UH")


def find_clause_connectives(text: str) -> list[ConnectiveSpan]:
    if not LEXICON_PATTERN.search(text):  # fast path: skips the tagger
        return []
    tokens = list(_retag_verbs(tag_text(text)))
    spans = []
    for first_index, last_index in _match_phrases([token.word for token in tokens]):
        connective = " ".join(token.word for token in tokens[first_index : last_index + 1])
        left_tokens = tokens[max(0, first_index - WINDOW_SIZE) : first_index]
        right_tokens = tokens[last_index + 1 : last_index + WINDOW_SIZE]
        if _is_discourse_connective(left_tokens, connective, right_tokens):
            spans.append(
                ConnectiveSpan(tokens[first_index].start, tokens[last_index].end, connective)
            )
    return spans


def find_study_connectives(text: str) -> list[ConnectiveSpan]:
    """Return the spans of the paper's 11 connectives that either extractor finds."""
    spans = {*find_clause_connectives(text), find_first_connective(text)}
    return sorted(span for span in spans if span and span.connective in CONNECTIVES)


def _match_phrases(words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the first and last token index of each lexicon phrase, by longest match."""
    last_index = -1
    for first_index, word in enumerate(words):
        if first_index > last_index and word in FIRST_WORDS:
            lengths = (
                len(phrase)
                for phrase in PHRASES
                if tuple(words[first_index : first_index + len(phrase)]) == phrase
            )
            if length := next(lengths, 0):
                yield first_index, (last_index := first_index + length - 1)


def _retag_verbs(tokens: Sequence[Token]) -> Iterator[Token]:
    """Correct the tagger, which tags "love", "like" and "work" as non-verbs even after "i"."""
    follows_subject = False
    for token in tokens:
        could_be_verb = token.tag.startswith(("NN", "JJ", "POS")) or token.word == "like"
        if token.word in PRONOUNS:
            token = token._replace(tag="PRP")
        elif (follows_subject and could_be_verb) or token.word in CHAT_VERBS | SUBJECT_CONTRACTIONS:
            token = token._replace(tag="VBP")
        if not token.tag.startswith("RB"):
            follows_subject = token.word in SUBJECT_PRONOUNS | {"you", "it"}
        yield token


def _is_discourse_connective(
    left_tokens: Sequence[Token], connective: str, right_tokens: Sequence[Token]
) -> bool:
    sentence_tail = list(takewhile(lambda token: token.word not in SENTENCE_ENDS, right_tokens))
    if not sentence_tail or sentence_tail[0].word in IDIOM_NEXT_WORDS.get(connective, ()):
        return False
    if left_tokens and left_tokens[-1].word in IDIOM_PREVIOUS_WORDS.get(connective, ()):
        # An exception, as in "that is how it is so i stay".
        return connective == "so" and sentence_tail[0].word in SUBJECT_PRONOUNS
    if LEXICON[connective].syntactic_class == ADVERBIAL:
        is_clause_initial = (
            not left_tokens
            or left_tokens[-1].is_punctuation
            or left_tokens[-1].word in ("and", "but")
        )
        return is_clause_initial or connective not in CLAUSE_INITIAL_ADVERBIALS
    if not left_tokens or left_tokens[-1].word in SENTENCE_ENDS:
        return _is_initial_connective(connective, sentence_tail)
    return _is_medial_connective(left_tokens, connective, sentence_tail)


def _is_initial_connective(connective: str, sentence_tail: Sequence[Token]) -> bool:
    content_tokens = list(
        dropwhile(lambda token: token.tag.startswith("RB") or token.word == ",", sentence_tail)
    )
    if not content_tokens or (
        connective == "so" and _is_intensifier(sentence_tail, content_tokens)
    ):
        return False
    if LEXICON[connective].syntactic_class == COORDINATOR:
        return any(token.is_verb for token in content_tokens)
    if connective == "when" and content_tokens[0].tag in FINITE_TAGS:  # "when do you start?"
        return False
    return not sentence_tail[0].is_punctuation and (
        _has_subject_and_verb(content_tokens) or _has_implicit_clause(connective, content_tokens)
    )


def _is_medial_connective(
    left_tokens: Sequence[Token], connective: str, sentence_tail: Sequence[Token]
) -> bool:
    content_tokens = list(dropwhile(lambda token: token.tag.startswith("RB"), sentence_tail))
    if not content_tokens or sentence_tail[0].is_punctuation:
        return False
    if connective == "so" and _is_intensifier(sentence_tail, content_tokens):
        return False
    if connective == "and" and _is_phrase_coordination(left_tokens, content_tokens):
        return False
    if _has_subject_and_verb(content_tokens):
        return True
    if not any(token.is_verb for token in left_tokens):
        return False
    first_token = content_tokens[0]
    is_predicate = first_token.tag in FINITE_TAGS or first_token.word in ("love", "like")
    if is_predicate and len(content_tokens) > 1:
        return (connective, first_token.tag) != ("so", "VBN")  # "so excited"
    return _has_implicit_clause(connective, content_tokens)


def _is_intensifier(sentence_tail: Sequence[Token], content_tokens: Sequence[Token]) -> bool:
    """Whether "so" is a degree adverb, as in "so good" or "so many people are"."""
    return (
        sentence_tail[0].tag.startswith(("JJ", "RB"))
        and content_tokens[0].word not in SUBJECT_PRONOUNS
    )


def _has_implicit_clause(connective: str, content_tokens: Sequence[Token]) -> bool:
    """Whether a clause follows whose subject is omitted or exceeds `MAX_SUBJECT_TOKENS`."""
    if connective in AMBIGUOUS_CONNECTIVES:
        return connective in GERUND_CONNECTIVES and content_tokens[0].tag == "VBG"
    return any(token.is_verb for token in content_tokens)


def _is_phrase_coordination(left_tokens: Sequence[Token], content_tokens: Sequence[Token]) -> bool:
    """Whether "and" coordinates nouns, adjectives or bare verbs instead of clauses."""
    if left_tokens[-1].is_verb and content_tokens[0].is_verb:  # "sing and dance"
        return content_tokens[0].word not in SUBJECT_CONTRACTIONS
    if [token.word for token in content_tokens[:2]] in (["i", "are"], ["i", "were"], ["i", "both"]):
        return True
    if not left_tokens[-1].tag.startswith(("NN", "JJ", "PRP")):
        return False
    phrase = takewhile(
        lambda token: not token.is_punctuation and token.word not in CONNECTIVES, left_tokens[::-1]
    )
    is_in_subject = not any(token.is_verb for token in phrase)  # "my wife and i went"
    return is_in_subject or content_tokens[0].tag.startswith(("NN", "JJ"))  # "cats and dogs are"


def _has_subject_and_verb(tokens: Sequence[Token]) -> bool:
    """Whether `tokens` starts with a subject that is followed by its verb."""
    first_token, next_tokens = tokens[0], tokens[1 : MAX_SUBJECT_TOKENS + 1]
    if not next_tokens or next_tokens[0].is_punctuation:
        return False
    if first_token.word in SUBJECT_PRONOUNS | SUBJECT_CONTRACTIONS:
        return True
    if first_token.word == "its" and not next_tokens[0].tag.startswith("NN"):  # for "it's"
        return True
    if first_token.tag.startswith(INTRODUCTORY_TAGS):  # "but as a doctor i am busy"
        phrase = takewhile(lambda token: not token.is_punctuation, next_tokens)
        return any(token.word in SUBJECT_PRONOUNS | {"you"} for token in phrase)
    if not first_token.tag.startswith(NOUN_PHRASE_TAGS):
        return False
    for token in next_tokens:
        if token.tag in FINITE_TAGS or token.word in SUBJECT_PRONOUNS:
            return True
        if not (token.tag.startswith(NOUN_PHRASE_TAGS) or token.word == "of"):
            break
    return False

"""The reference-free metric `sense`: an LM's yes/no judgment of whether a script has errors."""

from collections.abc import Sequence

import numpy as np
import yaml

from sif.bundle import RESOURCES
from sif.induction.metrics.overlap import FloatArray
from sif.induction.script import Script
from sif.models.interfaces import Context, LoglikelihoodFunction, Message

ANSWERS = ("Yes", "No")
EMPTY_SCRIPT_LOG_ODDS = -20.0


class Critic:
    """Prompts an LM with a script and each question of resources/critic.yaml."""

    def __init__(self, loglikelihood: LoglikelihoodFunction, chat: bool = True) -> None:
        self._loglikelihood, self._uses_chat_template = loglikelihood, chat
        self._config = yaml.safe_load((RESOURCES / "critic.yaml").read_bytes())
        self._cache: dict[str, float] = {}

    def compute_log_odds(self, scripts: Sequence[Script]) -> FloatArray:
        """log p(Yes) - log p(No), averaged over the questions. Results are cached by text."""
        texts = [_format_script(script) if script.events else "" for script in scripts]
        uncached_texts = [text for text in dict.fromkeys(texts) if text and text not in self._cache]
        questions = self._config["questions"]
        requests = [
            self._build_request(text + question, answer)
            for text in uncached_texts
            for question in questions
            for answer in ANSWERS
        ]
        log_probabilities = np.reshape(
            [token_scores.sum() for token_scores in self._loglikelihood(requests)],
            (-1, len(questions), len(ANSWERS)),
        )
        log_odds = (log_probabilities[..., 0] - log_probabilities[..., 1]).mean(axis=1)
        self._cache.update(zip(uncached_texts, log_odds.tolist(), strict=True))
        return np.array([self._cache.get(text, EMPTY_SCRIPT_LOG_ODDS) for text in texts])

    def score_sense(self, scripts: Sequence[Script]) -> FloatArray:
        """The probability, in percent, that a reader rates a script usable, by Platt scaling."""
        logits = self._config["scale"] * self.compute_log_odds(scripts) + self._config["bias"]
        return np.asarray(100 / (1 + np.exp(-logits)))

    def _build_request(self, prompt: str, answer: str) -> tuple[Context, str]:
        instruction = self._config["instruction"]
        if self._uses_chat_template:
            return (Message("system", instruction), Message("user", prompt)), answer
        return f"{instruction}\n\n{prompt}\nAnswer:", f" {answer}"


def _format_script(script: Script) -> str:
    events = (" ".join(event.lower().split()).rstrip(" .") for event in script.events)
    steps = "".join(f"{number}. {event}\n" for number, event in enumerate(events, 1))
    # The space prevents "<|im_end|>" in a script from being tokenized as a special token.
    return f"Activity: {script.scenario}\n{steps}".replace("<", "< ")

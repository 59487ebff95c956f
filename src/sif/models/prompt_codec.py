"""Encoding requests as token ids, and decoding sampled token ids as completions."""

import logging
import re
from collections.abc import Sequence
from datetime import date

from jinja2 import TemplateError

from sif.errors import SifError
from sif.models import storage
from sif.models.fast.prefix_cache import TokenIds
from sif.models.inference import LanguageModel
from sif.models.interfaces import Completion, Context, Failure, GenerationRequest, Message
from sif.models.reasoning import remove_reasoning

log = logging.getLogger(__name__)

# Some chat templates insert the current date, which would change the samples daily.
TEMPLATE_DATE = date(2026, 1, 1)
CURRENT_DATE_PATTERN = re.compile(r"""strftime_now\((['"])(.*?)\1\)""")
REASONING_TOKENS = ("<|channel|>", "<think>", "[THINK]")


class PromptCodec:
    def __init__(self, lm: LanguageModel) -> None:
        self._tokenizer, self._special_tokens = lm.tokenizer, lm.special_tokens
        added_tokens = lm.tokenizer.added_tokens_decoder
        special_token_by_id = {
            token_id: token.content for token_id, token in added_tokens.items() if token.special
        }
        self._special_pattern = re.compile(
            "|".join(map(re.escape, special_token_by_id.values())) or "(?!)"
        )
        eos_ids = lm.model.generation_config.eos_token_id
        self._stop_ids = {
            lm.special_tokens.eos_id,
            *(eos_ids if isinstance(eos_ids, list) else [eos_ids]),
        }
        if lm.tokenizer.chat_template:  # any special token may start a new turn
            self._stop_ids |= set(special_token_by_id)

    def encode_requests(self, requests: Sequence[GenerationRequest]) -> list[TokenIds]:
        prompts = [request.prompt for request in requests]
        special_tokens = {
            token for prompt in prompts for token in self._special_pattern.findall(prompt)
        }
        for token in sorted(special_tokens):
            log.warning(
                "A prompt contains %s, which is tokenized as text and not as a special token.",
                token,
            )
        ids_by_request = storage.tokenize_texts(self._tokenizer, prompts)
        conversations = {request.messages for request in requests if request.messages}
        ids_by_conversation = {messages: self._encode_chat(messages) for messages in conversations}
        return [
            (*ids_by_conversation[request.messages], *prompt_ids)
            if request.messages
            else self._special_tokens.wrap_prompt(prompt_ids)
            for request, prompt_ids in zip(requests, ids_by_request, strict=True)
        ]

    def encode_contexts(self, contexts: Sequence[Context]) -> list[TokenIds]:
        """Encode each context up to the position at which the continuation starts."""
        texts = [context for context in contexts if isinstance(context, str)]
        text_prompts = map(
            self._special_tokens.wrap_prompt, storage.tokenize_texts(self._tokenizer, texts)
        )
        ids_by_conversation = {
            context: tuple(self._encode_chat(context))
            for context in set(contexts)
            if not isinstance(context, str)
        }
        return [
            next(text_prompts) if isinstance(context, str) else ids_by_conversation[context]
            for context in contexts
        ]

    def has_ended(self, token_ids: list[int], stop: re.Pattern[str] | None) -> bool:
        return token_ids[-1] in self._stop_ids or bool(
            stop and stop.search(self._decode_text(token_ids))
        )

    def decode_completion(self, token_ids: list[int], cut_off: bool) -> Completion:
        """Decode up to the first special token string, which a model can copy from a prompt."""
        text, *remainder = self._special_pattern.split(self._decode_text(token_ids), maxsplit=1)
        reply, cut_off = remove_reasoning(text), cut_off and not remainder
        last_token = self._tokenizer.convert_ids_to_tokens(token_ids[-1])
        has_reasoning = reply != text or last_token in REASONING_TOKENS
        has_failed = has_reasoning and (cut_off or not reply.strip())
        return Completion(reply, cut_off, Failure.LOCAL_REASONING if has_failed else None)

    def _encode_chat(self, messages: tuple[Message, ...]) -> list[int]:
        """Encode `messages` and the generation prompt, with reasoning disabled."""
        name = self._tokenizer.name_or_path
        if not self._tokenizer.chat_template:
            raise SifError(f"{name} has no chat template. Set the LM's `chat: false`.")
        for _, content in messages:
            if match := self._special_pattern.search(content):
                raise SifError(f"Remove {match[0]}, a special token of {name}, from the messages.")
        template = self._tokenizer.get_chat_template()
        try:
            text = self._tokenizer.apply_chat_template(
                [{"role": role, "content": content} for role, content in messages],
                chat_template=CURRENT_DATE_PATTERN.sub(
                    lambda call: repr(TEMPLATE_DATE.strftime(call[2])), template
                ),
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        except TemplateError as error:
            raise SifError(f"The chat template of {name} rejects these messages: {error}") from None
        if str(text).rstrip().endswith("<think>"):  # the template ignores `enable_thinking`
            text = f"{text}\n</think>\n\n"
        ids = self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=False)
        return list(ids)

    def _decode_text(self, token_ids: list[int]) -> str:
        ids = token_ids[:-1] if token_ids[-1] in self._stop_ids else token_ids
        decode = self._tokenizer.decode
        return str(decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False))

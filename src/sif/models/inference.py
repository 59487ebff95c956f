"""A language model prepared for inference, shared by its sampler and its scorer."""

import sys
from functools import cached_property
from pathlib import Path
from weakref import WeakValueDictionary

from torch import Tensor

from sif.errors import SifError
from sif.io.files import StrPath
from sif.io.model_files import check_files_intact
from sif.models import storage
from sif.models.decoders import supports_left_padding
from sif.models.device import get_device_config
from sif.models.fast import attention, packing
from sif.models.fast.logit_centering import center_weights
from sif.models.fast.prefix_cache import PrefixCache
from sif.models.fast.prepacking import prepack_weights, select_loading_dtype
from sif.models.precision import lower_precision
from sif.models.special_tokens import SpecialTokens
from sif.models.training.lm import select_auto_class

_loaded_models: WeakValueDictionary[object, LanguageModel] = WeakValueDictionary()


class LanguageModel:
    def __init__(self, model_directory: StrPath) -> None:
        check_files_intact(Path(model_directory))
        auto_class, dtype = (
            select_auto_class(model_directory),
            select_loading_dtype(model_directory),
        )
        self.model, self.tokenizer = storage.load_model(
            auto_class, model_directory, training=False, dtype=dtype
        )
        center_weights(self.model)
        self.special_tokens = SpecialTokens.from_model(self.model, self.tokenizer)
        config = self.model.config
        self.max_positions = (
            max(getattr(config, "max_position_embeddings", 0) or 0, 0) or sys.maxsize
        )
        self.prefix_cache = PrefixCache(self.model)
        self.is_fast = packing.supports_packing(config)
        """Whether the model uses `fast.attention` instead of the `transformers` attention."""
        if self.is_fast:
            self.model.set_attn_implementation(attention.IMPLEMENTATION_NAME)
            prepack_weights(self.model)
        if dtype != get_device_config().dtype:
            lower_precision(self.model)

    @staticmethod
    def get_shared_instance(model_directory: StrPath) -> LanguageModel:
        """Return the instance that is already loaded for `model_directory`, or load one."""
        file_versions = frozenset(
            (file, file.stat().st_mtime_ns) for file in Path(model_directory).resolve().glob("*")
        )
        key = file_versions, str(get_device_config())
        return _loaded_models.get(key) or _loaded_models.setdefault(
            key, LanguageModel(model_directory)
        )

    @cached_property
    def supports_padding(self) -> bool:
        """Whether the sampler may batch prompts of different lengths."""
        if self.is_fast or self.model.config.is_encoder_decoder:
            return True
        (token_ids,) = storage.tokenize_texts(self.tokenizer, ["Open the door"])
        return supports_left_padding(self.model, self.special_tokens, tuple(token_ids))

    def check_logits(self, logits: Tensor) -> Tensor:
        if not logits.amax(dim=1).isfinite().all():
            raise SifError(
                f"{self.model.name_or_path} returned NaN or infinite logits "
                f"on {get_device_config()}. "
                "Either its training diverged (lower the learning rate), "
                "or it overflows in float16 (use a GPU with bfloat16)."
            )
        return logits

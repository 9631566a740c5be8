"""One image's run of tokens, and the work of the model's encoder on it."""

import inspect
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from typing import Any

import torch

# Masks look these up by a token's place in its whole sequence.
_TOKEN_TYPES = ("token_type_ids", "mm_token_type_ids")


class ImageTokens:
    """A `Media`. It is remembered between requests, so it keeps no processed pixels."""

    unfinished = False

    def __init__(
        self,
        model: Any,
        encoder: Executor,
        digest: bytes,
        by_token: Mapping[str, torch.Tensor],
        process: Callable[[], dict[str, Any]],
        positions: torch.Tensor,
    ) -> None:
        """`by_token` and the result of `process` are together what the model takes for it."""
        self.digest = digest
        self.cells: int = by_token["input_ids"].shape[1]
        self.positions = positions
        """Counted from the image's start. Under M-RoPE each token has three."""
        self.advance = int(positions.max()) + 1
        self._model = model
        self._encoder = encoder
        self._by_token = by_token
        self._process = process
        self._lock = threading.Lock()
        self._encoding: Future[dict[str, Any] | None] | None = None

    def encoding(self) -> Future[dict[str, Any] | None]:
        with self._lock:
            encoding = self._encoding = self._encoding or self._encoder.submit(self._encode)
            if encoding.done() and encoding.exception():
                self._encoding = None  # the next request may have better luck
            return encoding

    def inputs(self, start: int, *, encoded: bool) -> dict[str, Any]:
        """Without `encoded`, the model gets the pixels and encodes them within its pass."""
        image = (self.encoding().result() if encoded else None) or self._process()
        by_token = {
            name: torch.nn.functional.pad(values, (start * (name in _TOKEN_TYPES), 0))
            for name, values in self._by_token.items()
        }
        return image | {name: values.to(self._model.device) for name, values in by_token.items()}

    @torch.inference_mode()
    def _encode(self) -> dict[str, Any] | None:
        """None for a model that takes no features which were computed ahead."""
        encode = getattr(self._model.base_model, "get_image_features", None)
        takes = inspect.signature(self._model.forward).parameters
        if encode is None or "mm_encoder_outputs" not in takes:
            return None
        inputs = self._process()
        names = inspect.signature(encode).parameters.keys() & inputs.keys()
        features = encode(**{name: inputs.pop(name) for name in names}, return_dict=True)
        for name in ("last_hidden_state", "hidden_states"):  # large, and read by nothing
            if features.get(name) is not None:
                features[name] = None
        return inputs | {"mm_encoder_outputs": {"image": features}}

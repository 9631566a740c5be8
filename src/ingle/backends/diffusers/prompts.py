"""Notices when a pipeline cuts a prompt.

Each pipeline has its own tokenizers, templates and lengths, and most cut without a word. So the
tokenizers are watched while they work.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from typing import Any

from transformers import PreTrainedTokenizerBase

from ingle.errors import ContextOverflow


class PromptWatch:
    def __init__(self, components: Iterable[Any]) -> None:
        self._calls: list[tuple[Any, str, int]] = []
        """A tokenizer, a text that it was given, and the most tokens that it would keep."""
        held = (getattr(component, "tokenizer", component) for component in components)
        self.tokenizers = [one for one in held if isinstance(one, PreTrainedTokenizerBase)]
        for tokenizer in dict.fromkeys(self.tokenizers):
            self._watch(tokenizer)

    def reset(self) -> None:
        self._calls.clear()

    def judge(self, prompts: Mapping[str, str], longest: int | None, may_cut: bool) -> list[str]:
        """Once `prompts` are encoded: raises if no encoder read all of one, or gives warnings.

        `longest` is a limit that the pipeline may apply after its tokenizers.
        """
        calls, self._calls = self._calls, []
        used = {tokenizer for tokenizer, _, _ in calls}
        cuts: dict[str, dict[Any, tuple[int, int]]] = defaultdict(dict)
        for tokenizer in used:
            for field, prompt in prompts.items():
                if longest and (tokens := _length(tokenizer, prompt)) > longest:
                    cuts[field][tokenizer] = longest, tokens
        for tokenizer, text, limit in calls:
            if (tokens := _length(tokenizer, text)) > limit:
                cuts[_origin(text, prompts)][tokenizer] = limit, tokens
        warnings = []
        for field, by_tokenizer in cuts.items():
            limit, tokens = max(by_tokenizer.values())
            if len(by_tokenizer) < len(used):
                warnings.append(
                    f"One of the model's text encoders read only {limit} of the {tokens} tokens "
                    f"of {field}. Another read them all."
                )
            elif may_cut:
                warnings.append(f"{field} was cut from {tokens} tokens to {limit}.")
            else:
                raise ContextOverflow(
                    f"{field} has {tokens} tokens, and this model reads {limit}. "
                    "Shorten it, or set truncate to true.",
                    param=field,
                    tokens=tokens,
                    limit=limit,
                )
        return warnings

    def _watch(self, tokenizer: Any) -> None:
        kind = type(tokenizer)

        def call(_: Any, text: Any = None, *arguments: Any, **options: Any) -> Any:
            if options.get("truncation"):
                limit = options.get("max_length") or tokenizer.model_max_length
                texts = [text] if isinstance(text, str) else text
                self._calls += [(tokenizer, one, limit) for one in texts]
            return kind.__call__(tokenizer, text, *arguments, **options)

        # A subclass, because Python looks for `__call__` only on the class.
        tokenizer.__class__ = type(kind.__name__, (kind,), {"__call__": call})


def _length(tokenizer: Any, text: str) -> int:
    return len(tokenizer(text, truncation=False)["input_ids"])


def _origin(text: str, prompts: Mapping[str, str]) -> str:
    """The field that a pipeline cleaned, or put into its template, to make `text`."""

    def likeness(field: str) -> float:
        return SequenceMatcher(None, prompts[field].lower(), text.lower()).quick_ratio()

    return max(prompts, key=likeness)

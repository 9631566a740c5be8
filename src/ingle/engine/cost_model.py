"""What steps cost on this machine, learned from the steps themselves."""

import math
from bisect import bisect_left, insort

_LONE_STEP_SECONDS = 2.0  # bounds how long a cancel, a newcomer or a progress report waits
_DECODE_SLOWDOWN = 6  # a prefill may stretch a decode's gap to this many plain steps
UNNOTICED_GAP_SECONDS = 0.1  # or to this on a device, where short prefills waste most of a step
_LEAST_ALONE = 64  # fewer would spend much of their time on reading the weights
_LEAST_BESIDE_DECODES = 7
_STEADY_TOKENS = 128
_BACKGROUND_STEP_SECONDS = 0.1  # the most that a request should wait for work nobody asked for
_ASSUMED_MARGINAL = 0.25


def _blend(old: float, new: float, weight: float) -> float:
    return old + weight * (new - old) if old else new


class CostModel:
    """A decode step takes `step_seconds` times a factor for its size.

    The factors are a table, because kernels make them anything but a line: on some CPUs two
    tokens cost nearly as much as eight. On a device, a step of another size than the last
    costs more, since it cannot replay that one's CUDA graph.
    """

    def __init__(self, *, steady: bool = False, on_device: bool = False) -> None:
        self._on_device = on_device
        self._steady = steady
        """Whether prompts must be cut the same way each time."""
        self.step_seconds = 0.0
        self._factors = {1: 1.0}
        self._sizes = [1]
        self._prefill_token_seconds = 0.0
        self._previous: tuple[int, float] | None = None
        self._change_seconds = 0.0
        self._run: list[float] = []
        """The times of the first steps since the size last changed."""

    def factor(self, tokens: int) -> float:
        if tokens in self._factors:
            return self._factors[tokens]
        place = bisect_left(self._sizes, tokens)
        below = self._sizes[place - 1]
        if place < len(self._sizes):
            above = self._sizes[place]
            slope = (self._factors[above] - self._factors[below]) / (above - below)
        else:
            slope = self._marginal_beyond(below)
        return self._factors[below] + slope * (tokens - below)

    def change_factor(self, tokens: int, plain: int) -> float:
        """What the next step costs more at this size. Leaving `plain` means coming back too."""
        last = self._previous[0] if self._previous else plain
        changes = 0 if tokens == last else 2 if last == plain else 1
        return changes and changes * self._change_seconds / (self.step_seconds or math.inf)

    def decode_seconds(self, tokens: int) -> float:
        return self.step_seconds * self.factor(max(1, tokens))

    def prefill_tokens(self, decode_tokens: int) -> int:
        """How many tokens of prefill the next step should take."""
        if self._steady:
            return _STEADY_TOKENS
        each = self._prefill_token_seconds or math.inf
        if not decode_tokens:
            return max(_LEAST_ALONE, round(_LONE_STEP_SECONDS / each))
        seconds = _DECODE_SLOWDOWN * self.decode_seconds(decode_tokens)
        seconds = max(seconds, UNNOTICED_GAP_SECONDS if self._on_device else 0)
        tokens = int(min(seconds, _LONE_STEP_SECONDS) / each)
        return max(_LEAST_BESIDE_DECODES, tokens - decode_tokens)

    def background_tokens(self) -> int:
        each = self._prefill_token_seconds or math.inf
        return max(_LEAST_BESIDE_DECODES, round(_BACKGROUND_STEP_SECONDS / each))

    def record(self, decode_tokens: int, prefill_tokens: int, seconds: float) -> None:
        previous, self._previous = self._previous, None
        if prefill_tokens:
            if prefill_tokens >= _LEAST_BESIDE_DECODES:
                each = seconds / (decode_tokens + prefill_tokens)
                self._prefill_token_seconds = _blend(self._prefill_token_seconds, each, 0.5)
            return
        if self._on_device:
            seconds = self._less_change(seconds, not previous or previous[0] != decode_tokens)
        self._previous = decode_tokens, seconds
        # Only neighbouring steps are compared, because all steps slow down as contexts deepen.
        if previous and previous[0] != decode_tokens:
            self._compare(*sorted([previous, self._previous]))
        self.step_seconds = _blend(self.step_seconds, seconds / self.factor(decode_tokens), 0.2)

    def _less_change(self, seconds: float, has_changed: bool) -> float:
        if has_changed:
            self._run = [seconds]
            return max(seconds - self._change_seconds, seconds / 3)
        if len(self._run) < 3:  # the second step records the graph, and the third replays it
            self._run.append(seconds)
            if len(self._run) == 3:
                extra = min(max(self._run[0] - seconds, 0), 2 * seconds)
                self._change_seconds += 0.5 * (extra - self._change_seconds)
        return seconds

    def _marginal_beyond(self, size: int) -> float:
        """The lower of two estimates, so that a larger size gets tried and then measured."""
        seen = (self._factors[size] - 1) / (size - 1) if size > 1 else _ASSUMED_MARGINAL
        if self._prefill_token_seconds and self.step_seconds:
            return min(seen, self._prefill_token_seconds / self.step_seconds)
        return seen

    def _compare(self, small: tuple[int, float], large: tuple[int, float]) -> None:
        size, seen = large[0], large[0] in self._factors
        # The bounds keep a hiccup in either step from saying too much.
        ratio = min(max(large[1] / max(small[1], 1e-9), 1), 1.5 * size / small[0])
        measured = ratio * self.factor(small[0])
        self._factors[size] = _blend(self.factor(size), measured, 0.25 if seen else 0.8)
        if not seen:
            insort(self._sizes, size)

"""Puts a level of reasoning effort in a template's own words."""

from dataclasses import dataclass
from typing import Any

from ingle.chat.template.trial import USER, Trial

_LEVELS = ("minimal", "low", "medium", "high", "xhigh", "max")
_USUAL = ("low", "medium", "high")
_NONE = ("none", "no_think")
_NAMES = ("reasoning_effort", "thinking_effort", "reasoning_strength")
_NONSENSE = "probe_effort"

_SWITCHES: dict[str, tuple[Any, Any]] = {
    "enable_thinking": (True, False),
    "thinking": (True, False),
    "disable_reasoning": (False, True),
    "thinking_mode": ("enabled", "disabled"),
    "thinking_budget": (None, 0),
}
"""The variables by which templates switch thinking on and off, and their values for each."""


@dataclass(frozen=True, slots=True)
class Efforts:
    on: dict[str, Any]
    off: dict[str, Any]
    """The variables that switch thinking on and off."""
    name: str
    """The variable for the level."""
    levels: tuple[str, ...]
    none: str | None
    """The level that means no thinking, if there is one."""

    def variables(self, effort: str) -> dict[str, Any]:
        if effort == "none":
            return {**self.off, self.name: self.none or self._nearest(_LEVELS[0])}
        return {**self.on, self.name: self._nearest(effort) if effort in _LEVELS else effort}

    def _nearest(self, effort: str) -> str:
        """Of two that are as near, the higher."""
        place = _LEVELS.index(effort)
        known = reversed(self.levels)
        return min(known, key=lambda level: abs(_LEVELS.index(level) - place), default=effort)


def probe_efforts(trial: Trial) -> Efforts:
    """A template that takes any word is taken to know the usual levels, and those that it tests."""
    source = trial.template.source
    # Templates use a name such as `thinking_mode` with other words too, and may refuse these.
    switches = {
        name: (on, off)
        for name, (on, off) in _SWITCHES.items()
        if name in source and (not isinstance(off, str) or off in source)
    }
    on = {name: value for name, (value, _) in switches.items() if value is not None}
    off = {name: value for name, (_, value) in switches.items()}
    name = next((name for name in _NAMES if name in source and _matters(trial, on, name)), None)
    if name is None:
        return Efforts(on, off, _NAMES[0], (), _NONE[0])

    def knows(level: str, switches: dict[str, Any]) -> bool:
        text, other = (trial.render(USER, **switches, **{name: v}) for v in (level, _NONSENSE))
        return bool(text) and (level in _USUAL or text != other.replace(_NONSENSE, level))

    levels = tuple(level for level in _LEVELS if knows(level, on))
    return Efforts(on, off, name, levels, next((word for word in _NONE if knows(word, off)), None))


def _matters(trial: Trial, on: dict[str, Any], name: str) -> bool:
    return len({trial.render(USER, **on, **{name: word}) for word in (*_LEVELS, *_NONE)}) > 1

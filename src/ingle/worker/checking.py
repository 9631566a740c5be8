"""Holds back the part of a reply that its grammar does not vouch for, until a validator does."""

from dataclasses import replace

from ingle.chat.schemas.validator import CheckFailed, find_fault
from ingle.chat.structure import Structure
from ingle.errors import InvalidOutput
from ingle.types import Event, Finished, Sampling, Text, ToolCallDelta

TRIES = 4
_TEMPERATURES = (0.8, 1.1, 1.4)
_LEAST_SHARE = 0.01


class Checking:
    """For one choice. What came before the held part, such as a thought, is sent and stays."""

    def __init__(self, structure: Structure) -> None:
        self._structure = structure
        self._answer = structure.answer_form
        self._tools = {tool.name: tool for tool in structure.tools if tool.form.needs_check}
        self.tokens: list[int] = []
        self._sent = 0
        """How many of them lead up to the last event that was sent."""
        self.held: list[Event] = []
        self.tries = 1

    def pass_on(self, events: list[Event], token: int) -> list[Event]:
        """Those of one token's events that may be sent now: all or none."""
        self.tokens.append(token)
        if self._must_wait(events):
            self.held += events
            return []
        self._sent = len(self.tokens) if events else self._sent
        return events

    def end(self, events: list[Event]) -> list[Event]:
        """The same for the last events. A reply that was cut off does not claim to be valid."""
        is_cut = any(isinstance(event, Finished) and event.reason == "length" for event in events)
        must_wait = self._must_wait(events) and not is_cut
        self.held += events
        return [] if must_wait else self.held

    def start_over(self) -> int:
        """Keeps the tokens whose text was sent, and gives the number of the others."""
        discarded = len(self.tokens) - self._sent
        self.tokens, self.held, self.tries = self.tokens[: self._sent], [], self.tries + 1
        return discarded

    def _must_wait(self, events: list[Event]) -> bool:
        return bool(self.held) or any(map(self._needs_check, events))

    def _needs_check(self, event: Event) -> bool:
        if isinstance(event, ToolCallDelta):
            return event.name in self._tools
        return isinstance(event, Text) and bool(self._answer and self._answer.needs_check)

    def accepts(self) -> bool:
        """Takes its time. Raises `InvalidOutput` if it must refuse, and may not try again."""
        calls: dict[int, tuple[str, list[str]]] = {}
        for event in self.held:
            if isinstance(event, ToolCallDelta) and event.name in self._tools:
                calls[event.index] = (event.name, [])
            if isinstance(event, ToolCallDelta) and event.index in calls:
                calls[event.index][1].append(event.arguments)
        is_last = self.tries == TRIES
        # An agent can tell its model of a faulty call, so it gets one unless it asked for `strict`.
        tools = [(self._tools[name], "".join(pieces)) for name, pieces in calls.values()]
        for tool, text in tools:
            if tool.strict or not is_last:
                subject = f"call of {tool.name!r}"
                if not self._fits(tool.form.whole, text, subject, "tools", tool.strict):
                    return False
        if calls or not self._answer:
            return True
        text = "".join(event.text for event in self.held if isinstance(event, Text))
        return self._fits(self._answer.whole, text, "answer", self._structure.answer_param, True)

    def _fits(self, schema: str, text: str, subject: str, param: str | None, strict: bool) -> bool:
        try:
            fault = find_fault(schema, text)
        except CheckFailed as error:
            if not strict:
                return True
            message = f"The {subject} could not be checked: {error}. Simplify its schema."
            raise InvalidOutput(message, param=param) from None
        if fault and self.tries == TRIES:
            raise InvalidOutput(
                f"The model's {subject} did not fit its schema in {TRIES} tries: {fault}. "
                "Say in the prompt what is needed, or use a larger model.",
                param=param,
            )
        return fault is None


def bolder(sampling: Sampling, tries: int) -> Sampling:
    """For a further try, since the likeliest tokens would give the same value again."""
    is_greedy = sampling.temperature == 0 or sampling.top_k == 1
    temperature = 1.0 if sampling.temperature is None else sampling.temperature
    return replace(
        sampling,
        temperature=max(temperature, _TEMPERATURES[tries - 2]),
        top_k=None,
        top_p=None,
        min_p=_LEAST_SHARE,
        # Whoever asks for greedy sampling expects the same reply every time.
        seed=0 if is_greedy and sampling.seed is None else sampling.seed,
    )

"""Prompts that read like ordinary text, and that no server has seen. One seed gives one text."""

import random
import re
from bisect import bisect_left
from collections.abc import Callable

_WORDS = {
    "person": "the harbour master, a young engineer, the night porter, our accountant, the baker, "
    "a retired pilot, the new surveyor, the head gardener, a travelling doctor, the archivist",
    "place": "the old mill, the north warehouse, the ferry terminal, the village school, "
    "the market square, the pumping station, the orchard, the railway yard, the town library",
    "thing": "map, ledger, lantern, engine, contract, telescope, clock, parcel, bridge, boiler",
    "quality": "damaged, expensive, missing, unfinished, borrowed, heavy, forgotten, spare, new",
    "did": "inspected, repaired, ordered, moved, measured, sold, described, replaced, found",
    "time": "on Monday, before dawn, last winter, after the storm, at noon, in early spring, "
    "during the audit, two days later, at the end of the month",
    "number": "three, five, eight, twelve, twenty, forty, sixty, ninety",
    "item": "order, invoice, ticket, parcel, booking, payment, reading, sample, shipment, lesson",
    "amount": "price, weight, score, length, volume, cost, rating, duration",
    "group": "owner, region, status, category, team, country, channel",
}
_SENTENCES = (
    "{person} {did} the {quality} {thing} {time}.",
    "{time}, {person} walked to {place} and asked about the {thing}.",
    "nobody at {place} could say why the {thing} was {quality}.",
    "it took {number} days before the {thing} from {place} was {did}.",
    "according to {person}, a {thing} should never be {did} {time}.",
    "if the {thing} is still {quality}, send a note to {person}.",
    "{number} people waited outside {place} while the {thing} was being {did}.",
    "the report says that {person} {did} a {thing}, although it does not say where.",
    "there is a second {thing} at {place}, but {person} prefers the {quality} one.",
    "work at {place} stopped {time} and began again within {number} hours.",
)
_FEWEST_TOKENS = 8  # they hold the number that makes a text new
_FUNCTIONS = (
    "def total_{amount}({item}s):\n    total = 0\n    for {item} in {item}s:\n"
    "        if {item}.{amount} is not None:\n            total += {item}.{amount}\n"
    "    return total\n",
    "def largest_{item}({item}s, limit):\n"
    "    allowed = [x for x in {item}s if x.{amount} <= limit]\n    if not allowed:\n"
    '        raise ValueError("no {item} is small enough")\n'
    "    return max(allowed, key=lambda x: x.{amount})\n",
    "def print_{item}_report({item}s, title):\n    print(title.upper())\n"
    "    for number, {item} in enumerate({item}s, start=1):\n"
    "        print(number, {item}.{group}, round({item}.{amount}, 2))\n",
)


class Writer:
    def __init__(self, seed: str, count_tokens: Callable[[str], int], scale: float = 1) -> None:
        self._random = random.Random(seed)
        self._scale = scale
        self._count_tokens = count_tokens

    def prose(self, tokens: int) -> str:
        """The fewest words that make so many tokens, to scale. It begins as no other text does."""
        tokens = max(_FEWEST_TOKENS, round(tokens * self._scale))
        words = [f"{self._random.randrange(10**6):06}."]
        while len(words) < tokens:
            words += self.sentence().split()
        length = bisect_left(
            range(len(words)), tokens, key=lambda n: self._count_tokens(" ".join(words[:n]) + ".")
        )
        return " ".join(words[:length]).rstrip(".,") + "."

    def sentence(self) -> str:
        sentence = self._fill(self._random.choice(_SENTENCES))
        return sentence[0].upper() + sentence[1:]

    def story_request(self) -> str:
        return self._fill("Write a long story about {person} and the {quality} {thing} at {place}.")

    def question(self) -> str:
        return self._fill("Explain in detail what {person} should do about the {quality} {thing}.")

    def code(self) -> str:
        return "\n".join(map(self._fill, _FUNCTIONS))

    def _fill(self, template: str) -> str:
        kinds = dict.fromkeys(re.findall(r"\{(\w+)\}", template))
        return template.format(**{k: self._random.choice(_WORDS[k].split(", ")) for k in kinds})

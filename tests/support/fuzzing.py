"""Strategies that damage good input, which reaches deeper than input that is all random."""

import copy
import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

_EXAMPLES = os.environ.get("INGLE_TEST_EXAMPLES")
"""Set for a long run with new examples. Otherwise they are few, and always the same."""
IS_EXPLORING = bool(_EXAMPLES)

fuzzing = settings(
    max_examples=int(_EXAMPLES or 40),
    derandomize=not IS_EXPLORING,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)

_ODD = [
    None,
    True,
    0,
    -1,
    2**31,
    2**64,
    10**400,
    0.5,
    1e300,
    "",
    " ",
    "é\0",
    "\ud800",
    [],
    {},
    [[]],
]


def places(value, path=()):
    """(path, value) of everything within a JSON value."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key), item
            yield from places(item, (*path, key))


@st.composite
def mutated(draw, good):
    """A few values are removed, or replaced by odd ones or by others of the same document."""
    document = copy.deepcopy(good)
    values = st.sampled_from(_ODD) | st.sampled_from([value for _, value in places(good)])
    for _ in range(draw(st.integers(1, 3))):
        if not document:
            break
        *steps, last = draw(st.sampled_from([path for path, _ in places(document)]))
        holder = document
        for step in steps:
            holder = holder[step]
        if draw(st.integers(0, 3)):
            holder[last] = copy.deepcopy(draw(values))
        else:
            del holder[last]
    return document


@st.composite
def damaged(draw, good):
    """Bytes of which a few are overwritten, and which may be cut off."""
    data = bytearray(good)
    for _ in range(draw(st.integers(1, 3))):
        patch = draw(st.binary(min_size=1, max_size=2) | st.sampled_from([b"\xff" * 8, bytes(8)]))
        start = draw(st.integers(0, len(good) - 1))
        data[start : start + len(patch)] = patch
    return bytes(data[: draw(st.none() | st.integers(0, len(data)))])


def spliced(*fragments):
    """Text that is made mostly of the pieces that a parser looks for."""
    return st.lists(st.sampled_from(fragments) | st.text(max_size=2), max_size=12).map("".join)

"""Runs of token ids, packed so that long ones compare and hash quickly."""

from array import array
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

if TYPE_CHECKING:
    Tokens: TypeAlias = array[int]
else:
    Tokens = array  # not subscriptable before Python 3.12


def pack(ids: Iterable[int] | bytes = ()) -> Tokens:
    return array("i", ids)


def common_prefix(first: Tokens, second: Tokens) -> int:
    length = min(len(first), len(second))
    if length == 0 or first[0] != second[0]:
        return 0
    differs = np.frombuffer(first, np.intc, length) != np.frombuffer(second, np.intc, length)
    position = int(differs.argmax())
    return position if differs[position] else length

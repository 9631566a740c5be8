"""Which tokens may come next, in llguidance's layout."""

from collections.abc import Collection
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Mask: TypeAlias = bytes
"""A bit for each token, the lowest first. Tokens beyond its end are not allowed."""


def only(tokens: Collection[int]) -> Mask:
    bits = bytearray(max(tokens, default=0) // 8 + 1)
    for token in tokens:
        bits[token // 8] |= 1 << token % 8
    return bytes(bits)


def without(mask: Mask, tokens: Collection[int]) -> Mask:
    bits = bytearray(mask)
    for token in tokens:
        if allows(mask, token):
            bits[token // 8] &= ~(1 << token % 8)
    return bytes(bits)


def allows(mask: Mask, token: int) -> bool:
    return token // 8 < len(mask) and bool(mask[token // 8] >> token % 8 & 1)


def unpacked(mask: Mask, size: int) -> NDArray[np.bool_]:
    bits = np.frombuffer(mask or b"\0", np.uint8)  # numpy pads an empty array with garbage
    return np.unpackbits(bits, count=size, bitorder="little").view(np.bool_)

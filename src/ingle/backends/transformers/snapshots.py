"""Tensors as bytes. The runner knows their shapes and types, so a snapshot need not say them."""

import struct
from collections.abc import Sequence

import numpy as np
import torch

from ingle.engine.runner import Snapshot

VERSION = 1
_HEADER = struct.Struct("<4sIII")  # a sign, the version, and the range of tokens
_SIGN = b"INGT"


def pack(start: int, end: int, tensors: Sequence[torch.Tensor]) -> Snapshot:
    header = np.frombuffer(_HEADER.pack(_SIGN, VERSION, start, end), np.uint8)
    parts = (tensor.contiguous().view(-1).view(torch.uint8).cpu().numpy() for tensor in tensors)
    return np.concatenate([header, *parts]).data


def range_of(snapshot: Snapshot) -> range:
    """Empty for bytes that are no snapshot."""
    if len(snapshot) < _HEADER.size:
        return range(0)
    sign, version, start, end = _HEADER.unpack_from(snapshot)
    return range(start, end) if (sign, version) == (_SIGN, VERSION) else range(0)


def unpack(snapshot: Snapshot, patterns: Sequence[torch.Tensor]) -> list[torch.Tensor] | None:
    """Tensors that are like `patterns` but for their values. None if the size is wrong."""
    data = np.frombuffer(snapshot, np.uint8)[_HEADER.size :]
    if len(data) != sum(pattern.nbytes for pattern in patterns):
        return None
    tensors = []
    for pattern in patterns:
        part, data = data[: pattern.nbytes], data[pattern.nbytes :]
        values = torch.tensor(part, device=pattern.device)
        tensors.append(values.view(pattern.dtype).view(pattern.shape))
    return tensors

"""Lets a BERT reranker tell the document from the query.

llama.cpp adds the first row of the type table to every token. It also takes rows in place of ids,
so the document's rows are given with the difference to the second already added.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ingle.chat.passages import Passage
from ingle.fileformats.gguf_header import TensorLocation


class TypedTokens:
    def __init__(self, tokens: TensorLocation, types: TensorLocation) -> None:
        from gguf import GGMLQuantizationType, dequantize  # slow to import, and seldom needed

        self._table = _mapped(tokens)
        self._dequantize = partial(dequantize, qtype=GGMLQuantizationType(tokens.type))
        first, second = dequantize(_mapped(types)[:2], GGMLQuantizationType(types.type))
        self._difference = second - first

    def rows(self, tokens: NDArray[np.int32], passages: Sequence[Passage]) -> NDArray[np.float32]:
        """`tokens` are those of all the passages."""
        rows = np.array(self._dequantize(self._table[tokens]), np.float32, order="C")
        end = 0
        for passage in passages:
            end += len(passage.tokens)
            rows[end - passage.document_tokens : end] += self._difference
        return rows


def _mapped(matrix: TensorLocation) -> NDArray[np.uint8]:
    shape = matrix.rows, matrix.size // matrix.rows
    return np.asarray(np.memmap(matrix.file, np.uint8, "r", matrix.offset, shape))

"""The memory that this worker may use."""

from ingle.types import Memory


class Unbounded:
    def claim(self, least: Memory, wanted: Memory) -> Memory:
        return wanted

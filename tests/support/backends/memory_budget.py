"""Stands in for the pool where a test opens a backend by itself."""

from ingle.backends.contract import InsufficientMemory
from ingle.types import Memory


class Unbounded:
    def __init__(self):
        self.claims = []

    def claim(self, least: Memory, wanted: Memory, gpu_free=None) -> Memory:
        self.claims.append((least, wanted))
        return wanted

    def release(self, memory: Memory) -> None:
        pass


class Limited:
    """Grants up to `most` to each claim."""

    def __init__(self, most: Memory):
        self.most = most

    def claim(self, least: Memory, wanted: Memory, gpu_free=None) -> Memory:
        if not self.most.covers(least):
            raise InsufficientMemory("There is too little memory.", self.most)
        return wanted - (wanted - self.most)

    def release(self, memory: Memory) -> None:
        pass

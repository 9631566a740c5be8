"""Stands in for the pool where a test opens a backend by itself."""

from ingle.types import Memory


class Unbounded:
    def __init__(self):
        self.claims = []

    def claim(self, least: Memory, wanted: Memory, gpu_free=None) -> Memory:
        self.claims.append((least, wanted))
        return wanted

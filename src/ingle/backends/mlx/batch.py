"""The caches of the sequences that take their one-token steps together."""

from collections.abc import Collection, Mapping

from ingle.backends.mlx.caches import Caches, evaluate


class DecodeBatch:
    """A row for each sequence, padded to the longest. It is copied only when its rows change."""

    def __init__(self) -> None:
        self.caches: Caches = []
        self.rows: list[int | None] = []
        """Each row's slot. None until the next `regroup`, for one that has left."""

    def row(self, slot: int) -> Caches:
        """A copy, which costs nothing until it is evaluated."""
        return [cache.extract(self.rows.index(slot)) for cache in self.caches]

    def remove(self, slot: int) -> None:
        self.rows = [None if other == slot else other for other in self.rows]
        if all(other is None for other in self.rows):
            self.caches, self.rows = [], []

    def leave(self, staying: Collection[int]) -> dict[int, Caches]:
        """Take the other slots out, each with caches of its own."""
        leaving = {s: self.row(s) for s in self.rows if s is not None and s not in staying}
        for slot, caches in leaving.items():
            evaluate(caches)
            self.remove(slot)
        return leaving

    def regroup(self, joining: Mapping[int, Caches]) -> None:
        if None in self.rows:
            kept = [row for row, slot in enumerate(self.rows) if slot is not None]
            for cache in self.caches:
                cache.filter(kept)
            self.rows = [self.rows[row] for row in kept]
        if not joining:
            return
        merged = [layer[0].merge(list(layer)) for layer in zip(*joining.values(), strict=True)]
        for cache, further in zip(self.caches, merged, strict=False):
            cache.extend(further)
        self.caches = self.caches or merged
        self.rows += joining

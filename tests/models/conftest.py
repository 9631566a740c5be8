from tests.support.models.fixtures import (
    anyio_backend,
    cache,
    hub,
    make_pool,
    model,
    no_child_is_left,
)

__all__ = ["anyio_backend", "cache", "hub", "make_pool", "model", "no_child_is_left"]

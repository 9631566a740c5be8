"""Puts what a library raises during a load into one line."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from ingle.errors import IngleError, LoadError
from ingle.types import ModelSource

log = logging.getLogger(__name__)


@contextmanager
def loaded_by(library: str, source: ModelSource) -> Iterator[None]:
    try:
        yield
    except IngleError:
        raise
    except Exception as error:  # the library and a model's own code raise what they like
        log.debug("%s did not load.", source.name, exc_info=True)
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:400].rstrip(".: ")
        raise LoadError(f"{library} cannot load {source.name}: {cause}.") from error

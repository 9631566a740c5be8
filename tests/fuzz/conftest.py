import pytest
from hypothesis.internal.conjecture import providers

from tests.support.fuzzing import IS_EXPLORING


@pytest.fixture(autouse=True)
def same_examples_whatever_else_ran(monkeypatch):
    """Even when derandomised, hypothesis draws on the constants of all modules imported so far."""
    if not IS_EXPLORING:
        monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)
        providers.CONSTANTS_CACHE.cache.clear()

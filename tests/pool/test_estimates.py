"""Estimates against the resident size of real workers."""

import pytest

from ingle.pool.pool import WORKER_COMMAND
from ingle.types import Completion, Request
from tests.support.backends.models import smol_gguf
from tests.support.pool import text_of

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture(scope="module")
def files():
    # Before the hub's cache is swapped for an empty one.
    return {quantize: str(smol_gguf(quantize)) for quantize in ("8bit", "4bit")}


@pytest.mark.parametrize(
    ("quantize", "context", "kv_type"), [("8bit", 8192, "f16"), ("4bit", 528, "q8_0")]
)
async def test_the_estimate_is_within_15_percent(files, make_pool, quantize, context, kv_type):
    options = {"context": context, "kv_type": kv_type, "threads": 1, "gpu_layers": 0}
    pool = make_pool(WORKER_COMMAND, model=files[quantize], prompt_cache_bytes=0, **options)
    # The context's memory is resident from the start, and one full step touches the rest.
    await text_of(pool, Request(Completion(tuple(range(100, 620))), max_tokens=8))
    [running] = pool.running()
    assert running.reserved.host == pytest.approx(running.resident_bytes, rel=0.15)

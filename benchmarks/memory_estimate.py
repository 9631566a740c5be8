"""Compares a model's estimated memory with its worker's resident size, as a row of a table.

python -m benchmarks.memory_estimate MODEL CONTEXT [KV_TYPE] [--fill TOKENS] [--threads N]
"""

import argparse
import asyncio

from ingle.pool.pool import Pool
from ingle.settings import Settings
from ingle.types import Completion, Request

_REPLY_TOKENS = 8


async def measure(settings: Settings, tokens: int) -> tuple[int, int]:
    pool = Pool(settings)
    try:
        await pool.load_default()
        prompt = tuple(100 + position % 1000 for position in range(tokens - _REPLY_TOKENS))
        request = Request(Completion(prompt), max_tokens=_REPLY_TOKENS)
        async with pool.generate(None, request) as generation:
            async for _ in generation:
                pass
        [running] = pool.running()
        return running.reserved.host, running.resident_bytes
    finally:
        await pool.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("context", type=int)
    parser.add_argument("kv_type", nargs="?", default="f16")
    parser.add_argument("--fill", type=int, help="Tokens to compute. Default: the whole context.")
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    settings = Settings(
        model=given.model,
        context=given.context,
        kv_type=given.kv_type,
        threads=given.threads,
        prompt_cache_bytes=0,
        disk_cache_bytes=0,
    )
    tokens = given.fill or given.context
    estimate, resident = asyncio.run(measure(settings, tokens))
    print(
        f"| {given.context:,} | {given.kv_type} | {tokens:,} | {estimate / 2**20:,.0f} "
        f"| {resident / 2**20:,.0f} | {estimate / resident - 1:+.0%} |"
    )


if __name__ == "__main__":
    main()

import asyncio
import errno
import socket

import pytest

from ingle.errors import LoadError
from ingle.models.download import _explain, download
from ingle.models.names import HubName
from ingle.models.store import find_cached

pytestmark = pytest.mark.anyio

NEEDED = ["config.json", "tokenizer.json", "chat_template.jinja", "model.safetensors"]
UNNEEDED = [
    "pytorch_model.bin",
    "modeling_tiny.py",
    "consolidated.safetensors",
    "onnx/config.json",
    "original/model.safetensors",
    "tiny-Q4_K_M.gguf",
]


async def test_only_the_needed_files_are_fetched_and_nothing_else_is_told(hub):
    hub.publish("a/b", NEEDED + UNNEEDED)
    await download(HubName("a/b"))
    assert sorted(hub.sent) == sorted(NEEDED)
    assert sorted(file.name for file in find_cached(HubName("a/b")).path.iterdir()) == sorted(
        NEEDED
    )
    assert all("/a/b" in path and agent.count(";") == 2 for path, agent in hub.requests)


async def test_one_quantisation_of_one_revision(hub):
    parts = ["Q8_0/t[1]-Q8_0-00001-of-00002.gguf", "Q8_0/t[1]-Q8_0-00002-of-00002.gguf"]
    hub.publish("a/b", ["t-Q8_0.gguf"])
    commit = hub.publish("a/b", [*parts, "t-Q4_K_M.gguf"], revision="v1")
    await download(HubName("a/b", "Q8_0", "v1"))
    assert sorted(hub.sent) == parts
    assert str(find_cached(HubName("a/b", "Q8_0", "v1")).path).endswith(f"{commit}/{parts[0]}")
    assert find_cached(HubName("a/b", "Q8_0")) is None


async def test_a_cancelled_download_ends_at_once_and_leaves_no_model_and_no_litter(hub, cache):
    hub.publish("a/b", ["t.gguf"])
    hub.stalls.add("t.gguf")
    downloading = asyncio.create_task(download(HubName("a/b")))
    assert await asyncio.to_thread(hub.stalled.wait, 60)
    downloading.cancel()
    await asyncio.wait([downloading], timeout=20)
    assert downloading.cancelled()
    assert find_cached(HubName("a/b")) is None
    assert not list(cache.rglob("*.incomplete"))

    hub.stalls.clear()
    await download(HubName("a/b"))
    assert find_cached(HubName("a/b"))


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        (HubName("a/absent"), "neither a path here nor a repo .* Check the name"),
        (HubName("a/huge", revision="v9"), "no revision v9"),
        (HubName("a/gated"), "is gated. Accept its terms .* HF_TOKEN"),
        (HubName("a/pickled"), "only pickled weights"),
        (HubName("a/huge"), "needs 1,000,000,000.0 GB, but .* HF_HOME"),
    ],
    ids=str,
)
async def test_a_failure_is_one_line_of_advice(hub, capfd, name, advice):
    hub.publish("a/gated", NEEDED)
    hub.gated.add("a/gated")
    hub.publish("a/pickled", ["config.json", "pytorch_model.bin"])
    hub.publish("a/huge", ["huge.gguf"])
    hub.sizes["huge.gguf"] = 10**18
    with pytest.raises(LoadError, match=advice) as failure:
        await download(name)
    assert "\n" not in failure.value.message
    assert "Traceback" not in capfd.readouterr().err
    assert not hub.sent


async def test_no_network(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(LoadError, match=r"cannot be reached\. Check the network"):
            await download(HubName("a/b"))


async def test_offline_mode(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(LoadError, match="Unset HF_HUB_OFFLINE"):
        await download(HubName("a/b"))
    assert not hub.requests


def test_a_disk_that_fills_meanwhile():
    assert "is full. Free some space" in _explain(HubName("a/b"), OSError(errno.ENOSPC, "Full"))

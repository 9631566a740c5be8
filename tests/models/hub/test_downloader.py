import errno
import random
import socket
import threading
from contextlib import nullcontext
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub import constants

from ingle.errors import IngleError, LoadError
from ingle.models.hub import resumable_transfer
from ingle.models.hub.cache_layout import RepoFile
from ingle.models.hub.cached_models import cached_models, find_cached, unfinished_models
from ingle.models.names import HubName
from tests.support.models.hub import fetch, listening_hub

NEEDED = [
    "config.json",
    "tokenizer.json",
    "tokenizer.model",
    "merges.txt",
    "vocab.txt",
    "chat_template.jinja",
    "preprocessor_config.json",
    "modules.json",
    "1_Pooling/config.json",
    "2_Dense/model.safetensors",
    "model.safetensors",
]
UNNEEDED = [
    "pytorch_model.bin",
    "modeling_tiny.py",
    "consolidated.safetensors",
    "onnx/config.json",
    "original/model.safetensors",
    "tiny-Q4_K_M.gguf",
]
WEIGHTS = random.Random(0).randbytes(4096)
TINY = HubName("a/tiny")


@pytest.fixture(autouse=True)
def tiny(hub, monkeypatch):
    monkeypatch.setattr(resumable_transfer, "PAUSES", (0.001, 0.002, 0.004))
    hub.publish("a/tiny", {"t-Q8_0.gguf": WEIGHTS})


def pauses_in(reports):
    return [float(report[1].split()[-2]) for report in reports if report[0] == "retry"]


def test_only_the_needed_files_are_fetched_and_the_weights_last(hub):
    hub.publish("a/b", NEEDED + UNNEEDED)
    fetch("a/b")
    assert sorted(hub.sent) == sorted(NEEDED)
    assert hub.sent[-1] == "model.safetensors"
    folder = find_cached(HubName("a/b")).path
    assert all((folder / name).read_text() == f"the content of {name}" for name in NEEDED)
    fetch("a/b", trusted=True)
    assert hub.sent[len(NEEDED) :] == ["modeling_tiny.py"]


def test_one_quantisation_of_one_revision_with_its_parts_and_projector(hub):
    parts = ["Q8_0/t[1] #-Q8_0-00001-of-00002.gguf", "Q8_0/t[1] #-Q8_0-00002-of-00002.gguf"]
    hub.publish("a/b", ["t-Q8_0.gguf"])
    others = ["t-Q4_K_M.gguf", "mmproj-F16.gguf", "mmproj-F32.gguf"]
    commit = hub.publish("a/b", [*parts, *others], revision="refs/pr/1")
    fetch("a/b:Q8_0@refs/pr/1")
    assert sorted(hub.sent) == [*parts, "mmproj-F16.gguf"]
    [source] = cached_models()
    assert source.name == "a/b:Q8_0@refs/pr/1"
    assert str(source.path).endswith(f"{commit}/{parts[0]}")
    assert source.projector.name == "mmproj-F16.gguf"
    assert find_cached(HubName("a/b", "Q8_0")) is None


def test_huggingface_hub_and_ingle_each_use_what_the_other_fetched(hub):
    hub.publish("a/b", NEEDED)
    huggingface_hub.hf_hub_download("a/b", "model.safetensors")
    fetch("a/b")
    offline = huggingface_hub.snapshot_download("a/b", local_files_only=True)
    assert (
        offline == huggingface_hub.snapshot_download("a/b") == str(find_cached(HubName("a/b")).path)
    )
    assert sorted(hub.sent) == sorted(NEEDED)
    assert not huggingface_hub.scan_cache_dir().warnings


def test_known_content_is_not_fetched_again_for_a_new_commit_or_another_repo(hub):
    fetch("a/tiny")
    commit = hub.publish("a/tiny", {"t-Q8_0.gguf": WEIGHTS, "README.md": b"new"})
    hub.publish("b/copy", {"copy.gguf": WEIGHTS})
    fetch("a/tiny")
    fetch("b/copy")
    assert hub.sent == ["t-Q8_0.gguf"]
    assert find_cached(TINY).path.parent.name == commit
    assert find_cached(HubName("b/copy")).path.read_bytes() == WEIGHTS


def test_a_failed_update_leaves_the_model_as_it_was(hub):
    fetch("a/tiny")
    hub.publish("a/tiny", {"t-Q8_0.gguf": b"newer"})
    hub.faults["t-Q8_0.gguf"] = ["drop", 403]
    with pytest.raises(LoadError):
        fetch("a/tiny")
    assert find_cached(TINY).path.read_bytes() == WEIGHTS


def test_a_pinned_commit_does_not_pass_for_main(hub):
    old = hub.publish("a/b", ["t-Q8_0.gguf", "t-F16.gguf"])
    hub.publish("a/b", ["t-Q8_0.gguf", "t-F16.gguf", "README.md"])
    fetch(f"a/b:F16@{old}")
    fetch("a/b:Q8_0")
    assert [source.name for source in cached_models()] == ["a/b:Q8_0", f"a/b:F16@{old}"]


def test_an_earlier_commit_of_a_branch_stays_listed_and_does_not_pass_for_main(hub):
    names = ["t-Q8_0.gguf", "t-F16.gguf"]
    hub.publish("a/b", names)
    old = hub.publish("a/b", dict.fromkeys(names, b"old"), revision="dev")
    fetch("a/b:Q8_0")
    fetch("a/b:F16@dev")
    hub.publish("a/b", dict.fromkeys(names, b"new"), revision="dev")
    fetch("a/b:Q8_0@dev")
    held = {source.name for source in cached_models()}
    assert held == {"a/b:Q8_0", "a/b:Q8_0@dev", f"a/b:F16@{old}"}


def test_every_page_of_a_listing_is_read_and_a_silent_one_is_asked_again(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 1)
    hub.publish("a/b", NEEDED)
    hub.page_size, hub.faults["api"] = 4, [None, None, "silent"]
    retries = [report[1] for report in fetch("a/b") if report[0] == "retry"]
    assert "sent nothing for 1 s" in retries[0]
    assert set(hub.sent) == set(NEEDED)


@pytest.mark.parametrize("cause", [errno.ENOSPC, errno.EPERM], ids=["full", "no links"])
def test_a_link_that_cannot_be_made_takes_nothing_from_an_earlier_commit(hub, monkeypatch, cause):
    def refuse(*_):
        raise OSError(cause, "Refused")

    fetch("a/tiny")
    earlier = find_cached(TINY).path
    hub.publish("a/tiny", {"t-Q8_0.gguf": WEIGHTS, "README.md": b"new"})
    monkeypatch.setattr(Path, "symlink_to", refuse)
    with pytest.raises(LoadError, match="is full") if cause == errno.ENOSPC else nullcontext():
        fetch("a/tiny")
    assert earlier.read_bytes() == find_cached(TINY).path.read_bytes() == WEIGHTS
    assert (find_cached(TINY).path == earlier) == (cause == errno.ENOSPC)


def test_without_symbolic_links(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_SYMLINKS", True)
    fetch("a/tiny")
    file = find_cached(TINY).path
    assert not file.is_symlink() and file.read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        (["drop"] * 5, [0, 2048, 3072, 3584, 3840, 3968]),
        (["drop", "no range"], [0, 2048]),
        ([503, 500, "drop", 502, 504], [0, 2048]),
    ],
    ids=str,
)
def test_passing_faults_are_outlasted_while_bytes_keep_coming(hub, faults, starts):
    hub.faults["t-Q8_0.gguf"] = list(faults)
    fetch("a/tiny")
    assert hub.starts["t-Q8_0.gguf"] == starts
    assert find_cached(TINY).path.read_bytes() == WEIGHTS


def test_pauses_grow_and_are_as_long_as_the_hub_asks(hub):
    hub.faults |= {"api": [503], "t-Q8_0.gguf": [503, 503, 429]}
    assert pauses_in(fetch("a/tiny")) == [0.001, 0.001, 0.002, 1]


@pytest.mark.parametrize(("status", "tries"), [(503, 4), (400, 1), (403, 1), (404, 1)])
def test_tries_are_limited_and_a_permanent_fault_gets_one(hub, status, tries):
    hub.faults["t-Q8_0.gguf"] = [status] * 10
    with pytest.raises(LoadError, match=f"answered {status}"):
        fetch("a/tiny")
    assert len(hub.faults["t-Q8_0.gguf"]) == 10 - tries


def test_a_stall_counts_as_a_fault(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.5)
    hub.stalls.add("t-Q8_0.gguf")
    monkeypatch.setattr(
        "ingle.models.hub.downloader.Fetch._retrying", lambda *_: hub.stalls.clear()
    )
    fetch("a/tiny")
    assert hub.starts["t-Q8_0.gguf"][-1] == 2048
    assert find_cached(TINY).path.read_bytes() == WEIGHTS


@pytest.mark.parametrize("fault", ["corrupt", "overlong"])
@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_a_wrong_byte_fails_the_pull_and_a_retry_works(hub, cache, file, fault):
    hub.publish("a/b", ["config.json", "model.safetensors"])
    hub.faults[file] = [fault]
    with pytest.raises(LoadError, match=f"{file} arrived damaged"):
        fetch("a/b")
    assert find_cached(HubName("a/b")) is None
    assert not list(cache.rglob("*.incomplete"))
    fetch("a/b")
    assert (find_cached(HubName("a/b")).path / file).read_text() == f"the content of {file}"


def test_damage_on_this_disk_is_mended(hub, cache):
    hub.faults["t-Q8_0.gguf"] = ["drop", 403]
    with pytest.raises(LoadError):
        fetch("a/tiny")
    [left] = unfinished_models()
    assert (str(left.name), left.done, left.total) == ("a/tiny:Q8_0", 2048, 4096)
    next(cache.rglob("*.incomplete")).write_bytes(bytes(2048))
    fetch("a/tiny")
    assert hub.starts["t-Q8_0.gguf"] == [0, 2048, 0]

    find_cached(TINY).path.write_bytes(WEIGHTS[:10])
    fetch("a/tiny")
    assert find_cached(TINY).path.read_bytes() == WEIGHTS


def test_the_token_goes_to_the_hub_and_not_where_it_redirects(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    with listening_hub() as hub.storage:
        hub.storage.revisions = hub.revisions
        hub.storage.faults["t-Q8_0.gguf"] = ["drop"]
        fetch("a/tiny")
    assert (hub.tokens, hub.storage.tokens) == ({"Bearer hf_secret"}, {None})
    assert hub.storage.starts["t-Q8_0.gguf"] == [0, 2048]


@pytest.mark.parametrize(
    ("file", "digest"),
    [
        ("../../../t.gguf", None),
        ("{outside}/t.gguf", None),
        ("x\\..\\..\\t.gguf", None),
        ("C:t.gguf", None),
        ("t.gguf", "../../../t"),
    ],
)
def test_the_hub_cannot_name_a_place_outside_the_cache(hub, tmp_path, file, digest):
    hub.publish("a/b", [file.format(outside=tmp_path)])
    hub.digests["t.gguf"] = digest
    with pytest.raises(LoadError, match="unsafe to store"):
        fetch("a/b")
    assert not list(tmp_path.rglob("*"))


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("a/absent", "neither a path here nor a repo .* Check the name"),
        ("a/huge@v9", "no revision v9"),
        ("a/gated", "is gated. Accept its terms .* HF_TOKEN"),
        ("a/masked", "is gated"),
        ("a/pickled", "only pickled weights"),
        ("a/split", "lacks 't-00002-of-00002.gguf'"),
        ("a/huge", "needs 1,000,000,000.0 GB, but .* HF_HOME"),
    ],
)
def test_a_failure_is_one_line_of_advice(hub, name, advice):
    hub.publish("a/gated", ["t.gguf"])
    hub.gated.add("a/gated")
    hub.publish("a/masked", ["masked.gguf"])
    hub.digests["masked.gguf"] = "*" * 64
    hub.publish("a/pickled", ["config.json", "pytorch_model.bin"])
    hub.publish("a/split", ["t-00001-of-00002.gguf"])
    hub.publish("a/huge", ["huge.gguf"])
    hub.sizes["huge.gguf"] = 10**18
    with pytest.raises(IngleError, match=advice) as failure:
        fetch(name)
    assert "\n" not in failure.value.message
    assert not hub.sent


def test_no_network(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(LoadError, match=r"cannot be reached .* Check the network"):
            fetch("a/tiny")


def test_offline_mode(hub, monkeypatch):
    fetch("a/tiny")
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    fetch("a/tiny")
    with pytest.raises(LoadError, match="Unset HF_HUB_OFFLINE"):
        fetch("a/b")
    assert not hub.requests


@pytest.mark.parametrize(("left", "pause"), [(0, 56), (7, 3)])
def test_the_hubs_rate_limit_is_waited_out(hub, left, pause):
    headers = {"RateLimit": f'"resolvers";r={left};t=55', "Retry-After": 3}
    hub.faults["t-Q8_0.gguf"] = [(429, headers)]
    pauses, stop = [], threading.Event()

    def retrying(_, seconds):
        pauses.append(seconds)
        stop.set()

    observer = resumable_transfer.Observer(lambda *_: None, retrying, stop)
    with pytest.raises(resumable_transfer.Stopped):
        resumable_transfer.Transfer(
            "a/tiny", "main", RepoFile("t-Q8_0.gguf", 1, "0" * 40), observer
        ).run()
    huggingface_hub.close_session()
    assert pauses == [pause]


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        ((402, {"X-Error-Code": "EgressLimitReached"}), "used up its allowance"),
        ((403, {"X-Error-Message": "Access to this resource is disabled."}), "is disabled"),
        ((403, {"X-Error-Code": "GatedRepo"}), "is gated"),
    ],
)
def test_the_refusal_of_a_file_names_its_cause(hub, refusal, cause):
    hub.faults["t-Q8_0.gguf"] = [refusal]
    with pytest.raises(LoadError, match=cause):
        fetch("a/tiny")
    fetch("a/tiny")
    assert find_cached(TINY).path.read_bytes() == WEIGHTS


def test_a_huge_file_comes_in_pieces_and_resumes_within_one(hub, monkeypatch):
    monkeypatch.setattr(constants, "MAX_HTTP_DOWNLOAD_SIZE", 2000)
    monkeypatch.setattr(resumable_transfer, "PIECE_BYTES", 1000)
    hub.longest_answer, hub.faults["t-Q8_0.gguf"] = 2000, [None, "drop", 403]
    with pytest.raises(LoadError, match="answered 403"):
        fetch("a/tiny")
    assert [left.done for left in unfinished_models()] == [1500]
    assert fetch("a/tiny")[-1] == ("file", "t-Q8_0.gguf", 4096, 4096 - 1500)
    assert hub.starts["t-Q8_0.gguf"] == [0, 1000, 1500, 2500, 3500]
    assert find_cached(TINY).path.read_bytes() == WEIGHTS

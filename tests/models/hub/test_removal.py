import asyncio
import errno
import shutil
from pathlib import Path

import filelock
import huggingface_hub
import pytest
from huggingface_hub.utils import _shared_blobs

from ingle.errors import InvalidRequest, LoadError, ModelInUse
from ingle.home import source_key, state_folder
from ingle.kv_cache_folder import FOLDER_NAME, model_folder_name
from ingle.models.hub.cache_layout import RepoFolder
from ingle.models.hub.cached_models import cached_models, find_cached, unfinished_models
from ingle.models.hub.in_use import claim
from ingle.models.hub.removal import remove
from ingle.models.library import Library
from ingle.models.names import Names, hub_name
from ingle.settings import Settings
from tests.support.models.hub import fetch, put_in_cache
from tests.support.models.stores import contents, put_in_folder

FILES = {"t-Q4_0.gguf": b"1" * 10, "t-Q8_0.gguf": b"2" * 200, "mmproj-F16.gguf": b"3" * 3000}


@pytest.fixture(autouse=True)
def published(hub):
    hub.publish("a/b", FILES)


def rm(name):
    return remove(hub_name(name))


def find(name):
    return find_cached(hub_name(name))


@pytest.mark.parametrize(("twin", "freed"), [(b"2" * 200, [10, 3200]), (b"1" * 10, [0, 3010])])
def test_what_another_quantisation_needs_stays_until_that_goes(hub, cache, twin, freed):
    hub.publish("a/b", FILES | {"t-Q8_0.gguf": twin})
    fetch("a/b:Q4_0")
    fetch("a/b:Q8_0")
    with claim(find("a/b:Q8_0")):
        assert rm("a/b:Q4_0") == freed[0]
    [left] = cached_models()
    assert (left.name, left.path.read_bytes()) == ("a/b:Q8_0", twin)
    assert left.projector.read_bytes() == FILES["mmproj-F16.gguf"]
    assert rm("a/b:Q4_0") is None
    assert rm("a/b:Q8_0") == freed[1]
    assert not list(cache.glob("models--*"))


def test_a_models_prefix_cache_goes_under_any_name_and_settings_and_no_other():
    fetch("a/b:Q4_0")
    fetch("a/b:Q8_0")
    root = state_folder(FOLDER_NAME)
    served = [("a/b:Q8_0", "Q8_0", "1"), ("a/b:Q4_0", "Q4_0", "2"), ("alias", "Q4_0", "3")]
    stays, *others = (
        model_folder_name(root, name, find(f"a/b:{tag}").path, key * 64)
        for name, tag, key in served
    )
    for folder in (stays, *others, "b_Q4_0-0123456789ab"):
        (state_folder(FOLDER_NAME, folder, "ab") / "abc").write_bytes(bytes(1000))
    assert rm("a/b:Q4_0") == 3010
    assert [path.relative_to(root).parts[0] for path in root.glob("*/ab/*")] == [stays]


def test_a_quantisation_that_was_never_pulled_is_not_there_to_delete():
    fetch("a/b:Q8_0")
    assert [rm(name) for name in ("a/b:Q4_0", "a/b", "a/b:Q8_0@v1", "a/c")] == [None] * 4
    assert find("a/b:Q8_0").projector


def test_earlier_commits_go_and_other_revisions_and_repos_stay(hub):
    fetch("a/b:Q4_0")
    hub.publish("a/b", FILES | {"t-Q4_0.gguf": b"newer"})
    hub.publish("a/b", {"t-Q4_0.gguf": FILES["t-Q4_0.gguf"]}, revision="v1")
    hub.publish("c/copy", {"copy.gguf": b"newer"})
    for name in ("a/b:Q4_0", "a/b@v1", "c/copy"):
        fetch(name)
    assert rm("a/b:Q4_0") == 3000
    held = {source.name: source.path.read_bytes() for source in cached_models()}
    assert held == {"a/b:Q4_0@v1": FILES["t-Q4_0.gguf"], "c/copy:COPY": b"newer"}


def pin(revision, file="t-Q4_0.gguf"):
    """As another program would."""
    try:
        return Path(huggingface_hub.hf_hub_download("a/b", file, revision=revision))
    finally:
        huggingface_hub.close_session()


def names():
    return [source.name for source in cached_models()]


def test_a_commit_that_another_program_pinned_stays_under_its_own_name(hub, cache, caplog):
    commit = hub.publish("a/b", {"t-Q4_0.gguf": b"pinned"})
    pinned = pin(commit)
    for content in (b"older", b"newest"):
        hub.publish("a/b", {"t-Q4_0.gguf": content})
        fetch("a/b:Q4_0")
    assert rm("a/b:Q4_0") == 11
    assert (pinned.read_bytes(), names()) == (b"pinned", [f"a/b:Q4_0@{commit}"])
    assert f"a/b:Q4_0@{commit} stays" in caplog.text
    assert not huggingface_hub.scan_cache_dir().warnings
    assert rm(f"a/b:Q4_0@{commit}") == 6
    assert not list(cache.glob("models--*"))


def test_so_do_small_files_that_it_pinned(hub):
    files = dict.fromkeys(["config.json", "tokenizer.json", "model.safetensors"], b"{}")
    pinned = pin(hub.publish("a/b", files), "tokenizer.json")
    hub.publish("a/b", files | {"model.safetensors": b"newer"})
    fetch("a/b")
    assert [rm("a/b"), rm("a/b")] == [5, None]
    assert (pinned.read_bytes(), names()) == (b"{}", [])


@pytest.mark.parametrize("by_tag", [True, False])
def test_a_pinned_commit_that_is_also_main_goes_only_by_its_pinned_name(hub, by_tag):
    commit = hub.publish("a/b", FILES, revision="v1")
    pinned = pin(revision := "v1" if by_tag else commit)
    fetch("a/b:Q4_0")
    with pytest.raises(InvalidRequest, match=f"another program .* delete a/b:Q4_0@{revision}"):
        rm("a/b:Q4_0")
    assert pinned.exists()
    assert rm(f"a/b:Q4_0@{revision}") == 3010


def test_keeping_a_pinned_commit_renames_no_other_quantisation(hub):
    commit = hub.publish("a/b", FILES)
    pin(commit, "t-Q4_0.gguf")
    fetch("a/b:Q8_0")
    hub.publish("a/b", FILES | {"t-Q4_0.gguf": b"newer"})
    fetch("a/b:Q4_0")
    assert rm("a/b:Q4_0") == 5
    with pytest.raises(InvalidRequest, match=f"delete a/b:Q4_0@{commit}"):
        rm("a/b:Q4_0")
    assert rm(f"a/b:Q4_0@{commit}") == 10
    assert names() == ["a/b:Q8_0"]


@pytest.mark.parametrize("faults", [["drop", 403], ["corrupt"], [403]], ids=str)
@pytest.mark.parametrize("file", ["t-Q8_0.gguf", "mmproj-F16.gguf"])
def test_what_a_failed_pull_left_can_be_deleted(hub, cache, file, faults):
    hub.faults[file] = list(faults)
    with pytest.raises(LoadError):
        fetch("a/b:Q8_0")
    assert rm("a/b:Q8_0") is not None
    assert not list(cache.glob("models--*"))


def test_another_quantisations_unfinished_download_stays(hub):
    hub.publish("a/b", {name: FILES[name] for name in ("t-Q4_0.gguf", "t-Q8_0.gguf")})
    fetch("a/b:Q4_0")
    hub.faults["t-Q8_0.gguf"] = ["drop", 403]
    with pytest.raises(LoadError):
        fetch("a/b:Q8_0")
    assert rm("a/b:Q4_0") == 10
    assert [(str(left.name), left.done) for left in unfinished_models()] == [("a/b:Q8_0", 100)]


def test_conversions_go_too_but_not_what_other_programs_fetched(cache):
    files = dict.fromkeys(
        ["config.json", "tokenizer.json", "model.safetensors", "onnx/m.onnx"], "x"
    )
    snapshot = put_in_cache(cache, "a/c", files)
    made = [f"c-{recipe}-{source_key(snapshot)}.0.gguf" for recipe in ("Q8_0", "Q4_0")]
    converted = put_in_folder(state_folder("converted"), [*made, "c-Q8_0-00000000.0.gguf"])
    assert rm("a/c") == 3
    assert [file.name for file in contents(converted)] == ["c-Q8_0-00000000.0.gguf"]
    assert [file.name for file in contents(snapshot)] == ["m.onnx"]


def test_a_blob_of_the_whole_cache_goes_with_its_last_repo(hub, cache):
    shared = put_in_folder(cache, {"blobs/ab/abc": "weights"}) / "blobs/ab/abc"
    for repo in ("a/c", "a/d"):
        hub.publish(repo, {"t.gguf": b"weights"})
        fetch(repo)
    for blob in cache.glob("models--*/blobs/*"):
        blob.unlink()
        blob.symlink_to(shared)
    assert rm("a/c") == 0
    assert find("a/d").path.read_bytes() == b"weights"
    assert rm("a/d") == 7
    assert not shared.exists()


def test_links_out_of_the_cache_are_not_followed(cache, tmp_path):
    own = put_in_folder(tmp_path / "own", {"t-F16.gguf": "mine", "t-Q8_0.gguf": "mine"})
    before = contents(own)
    (put_in_cache(cache, "a/c", {"README.md": ""}) / "t-F16.gguf").symlink_to(own / "t-F16.gguf")
    assert rm("a/c:F16") == 0
    snapshot = put_in_cache(cache, "a/d", {})
    snapshot.parent.mkdir()
    snapshot.symlink_to(own)
    with pytest.raises(InvalidRequest, match="leads out of the cache"):
        rm("a/d:Q8_0")
    assert contents(own) == before


def test_a_model_that_is_loaded_or_being_downloaded_stays():
    fetch("a/b:Q4_0")
    source = find("a/b:Q4_0")
    with claim(source):
        with claim(source):
            pass
        with pytest.raises(ModelInUse, match="is loaded"):
            rm("a/b:Q4_0")
    lock = filelock.FileLock(RepoFolder("a/b").lock(source.path.resolve().name))
    with lock, pytest.raises(ModelInUse, match="being downloaded"):
        rm("a/b:Q4_0")
    assert find("a/b:Q4_0") == source
    assert rm("a/b:Q4_0") == 3010


@pytest.mark.parametrize("by_tag", [True, False])
def test_a_second_name_of_mains_commit_does_not_take_main_with_it(hub, by_tag):
    library = Library(Names(Settings()), is_loaded=lambda _: False)
    commit = hub.publish("a/b", FILES, revision="v1")
    pinned = f"a/b:Q4_0@{'v1' if by_tag else commit}"
    fetch("a/b:Q4_0")
    fetch(pinned)
    with pytest.raises(InvalidRequest, match="same commit as a/b:Q4_0, "):
        rm(pinned)
    assert [source.name for source in asyncio.run(library.held())] == ["a/b:Q4_0"]
    assert rm("a/b:Q4_0") == 3010


def test_the_projector_stays_for_another_file_with_the_same_tag(cache):
    names = ["t-Q4_0.gguf", "t-tuned-Q4_0.gguf", "mmproj-F16.gguf"]
    snapshot = put_in_cache(cache, "a/c", dict.fromkeys(names, "x"), listing=names)
    assert rm("a/c:Q4_0") == 1
    assert {file.name for file in contents(snapshot)} == set(names[1:])


def test_a_disk_too_full_for_a_lock_file_can_be_freed(monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    fetch("a/b:Q4_0")
    monkeypatch.setattr(filelock, "FileLock", full)
    assert rm("a/b:Q4_0") == 3010


def test_a_killed_conversion_goes_too_but_not_one_that_runs():
    fetch("a/b:Q4_0")
    fetch("a/b:Q8_0")
    folder = put_in_folder(state_folder("converted"), {"partial": "half"})
    with filelock.FileLock(folder / "lock"):
        assert rm("a/b:Q4_0") == 10
    assert rm("a/b:Q8_0") == 3204


def test_a_blob_of_the_whole_cache_stays_while_the_library_is_linking_to_it(cache, monkeypatch):
    monkeypatch.setattr("ingle.models.hub.removal._SHARED_LOCK_SECONDS", 0)
    fetch("a/b:Q4_0")
    blob, xet_hash = find("a/b:Q4_0").path.resolve(), "ab" * 32
    assert _shared_blobs.publish_blob_to_shared_store(
        blob_path=str(blob), xet_hash=xet_hash, cache_dir=cache, expected_size=10
    )
    shared = _shared_blobs.shared_blob_path(cache, xet_hash)
    with _shared_blobs._shared_blob_lock(shared):
        assert rm("a/b:Q4_0") == 3000
    assert shared.exists()


def test_a_draft_head_and_a_second_file_of_a_tag_are_listed_and_go_by_their_own_names(cache):
    files = {"t-Q8_0.gguf": "1", "t-long-Q8_0.gguf": "22", "MTP/mtp-t-Q8_0.gguf": "333"}
    put_in_cache(cache, "a/c", files)
    names = ["a/c:MTP_MTP-T-Q8_0", "a/c:Q8_0", "a/c:T-LONG-Q8_0"]
    assert [source.name for source in cached_models()] == names
    assert list(map(rm, names)) == [3, 1, 2]
    assert not list(cache.glob("models--a--c"))


def test_a_blob_of_the_whole_cache_stays_for_a_repo_that_was_copied_by_hand(cache):
    fetch("a/b:Q4_0")
    blob = find("a/b:Q4_0").path.resolve()
    assert _shared_blobs.publish_blob_to_shared_store(
        blob_path=str(blob), xet_hash="ab" * 32, cache_dir=cache, expected_size=10
    )
    shutil.copytree(cache / "models--a--b", cache / "models--a--copy", symlinks=True)
    rm("a/b:Q4_0")
    assert (cache / "models--a--copy" / "blobs" / blob.name).read_bytes() == FILES["t-Q4_0.gguf"]

import asyncio
import os
import time

import pytest

from ingle.server.http.errors import NoSuchImage
from ingle.server.http.keys import Client
from ingle.server.media import gallery as module
from ingle.server.media.gallery import Gallery


@pytest.fixture
def gallery(tmp_path, monkeypatch):
    monkeypatch.setenv("INGLE_HOME", str(tmp_path / "home"))
    return Gallery()


def save(gallery, content, age=0):
    name = asyncio.run(gallery.save(content, "png", Client()))
    os.utime(gallery.folder / name, (time.time() - age,) * 2)
    return name


def test_a_file_is_private_and_alone(gallery):
    name = save(gallery, b"pixels")
    assert asyncio.run(gallery.read(name, Client())) == b"pixels"
    assert [path.name for path in gallery.folder.iterdir()] == [name]
    modes = [path.stat().st_mode & 0o777 for path in (gallery.folder, gallery.folder / name)]
    assert modes == [0o700, 0o600]


def test_the_oldest_go_for_room_but_not_the_operators_files(gallery, monkeypatch):
    monkeypatch.setattr(module, "KEEP_BYTES", 25)
    names = [save(gallery, b"0123456789", age) for age in (30, 20)]
    (gallery.folder / "logo.png").write_bytes(bytes(100))
    names.append(save(gallery, b"0123456789"))
    assert {path.name for path in gallery.folder.iterdir()} == {*names[1:], "logo.png"}
    with pytest.raises(NoSuchImage):
        asyncio.run(gallery.read("logo.png", Client()))


def test_an_old_file_is_refused_and_goes_at_the_next_start(gallery):
    name = save(gallery, b"pixels", module.KEEP_SECONDS + 1)
    with pytest.raises(NoSuchImage):
        asyncio.run(gallery.read(name, Client()))
    assert not list(Gallery().folder.iterdir())


def test_only_plain_files_in_the_folder_are_read(gallery, tmp_path):
    save(gallery, b"pixels")
    outside = tmp_path / "home" / "outside.png"
    outside.write_bytes(b"private")
    (gallery.folder / "link.png").symlink_to(outside)
    (gallery.folder / "door").symlink_to(outside.parent)
    os.mkfifo(gallery.folder / "pipe")
    names = "link.png", "door/outside.png", "../outside.png", str(outside), "pipe", "..", "", "\0"
    for name in names:
        with pytest.raises(NoSuchImage):
            asyncio.run(gallery.read_any(name, Client()))


def test_an_image_is_for_its_client_and_one_without_an_owner_for_the_first_key(gallery):
    first, second = Client("first"), Client("second", inherits=False)
    name, earlier = asyncio.run(gallery.save(b"new", "png", second)), f"{'a' * 32}.png"
    (gallery.folder / earlier).write_bytes(b"old")
    assert asyncio.run(gallery.read(name, second)) == b"new"
    assert asyncio.run(gallery.read(earlier, first)) == b"old"
    for asked, client in ((name, first), (name, Client()), (earlier, second)):
        for read in (gallery.read, gallery.read_any):
            with pytest.raises(NoSuchImage):
                asyncio.run(read(asked, client))

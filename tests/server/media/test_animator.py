import asyncio
import base64
import io
import sys

import numpy as np
import PIL.Image
import psutil
import pytest

from ingle.errors import LoadError, Overloaded
from ingle.server.http import limits
from ingle.server.media import animator
from ingle.types import Image
from ingle.worker.animation.scene import Scene
from tests.support.server.process import error_of, serving
from tests.support.worker.scripted_generator import scripted_pipeline

FIELD = "replacement_image_path"
PICTURE, PROMPT = np.s_[100:700, 60:660], np.s_[740:860, 40:680]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("animation")
    with serving(
        folder, "--model", scripted_pipeline(folder / "pipeline"), scripted=True
    ) as server:
        yield server


def animate(server, place, **fields):
    return server.http.post("/create_animation", json={FIELD: str(place)} | fields)


@pytest.mark.reference
def test_the_prompt_is_typed_and_then_the_image_sharpens(server):
    import av

    file = io.BytesIO()
    stripes = np.tile(np.repeat(np.uint8([0, 255] * 8), 40), (640, 1))
    PIL.Image.fromarray(stripes).save(file, "png")
    place = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    reply = animate(server, place, device_name="Loft", prompt="a zebra crossing at dusk").json()
    video = server.http.get(reply["url"])
    assert (reply["status"], video.headers["content-type"]) == ("success", "video/mp4")
    assert video.content == (server.folder / reply["output_path"]).read_bytes()
    with av.open(io.BytesIO(video.content)) as container:
        frames = [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]
    assert (len(frames), frames[0].shape) == (25 + 48 + 24, (900, 720))
    ink = [(frames[n][PROMPT] > 128).sum() for n in (0, 12, 24)]
    contrast = [frames[n][PICTURE].std() for n in (24, 36, 56, -1)]
    assert ink[0] < ink[1] < ink[2]
    assert contrast == sorted(contrast)
    assert np.abs(frames[-1][400, 40:680].astype(int) - stripes[0]).mean() < 5


@pytest.mark.reference
def test_a_stored_image_is_named_by_url_or_path_and_a_bad_one_is_refused(server):
    url = server.openai.images.generate(prompt="a").data[0].url
    assert animate(server, url, prompt="\U000f0000").json()["warnings"][0].startswith("No font")
    own = server.folder / "home" / "images" / "notes.png"
    own.write_text("no image")
    assert "is not a PNG" in error_of(animate(server, own))["message"]


def test_no_path_outside_the_image_folder_is_opened(server):
    folder, outside = server.folder / "home" / "images", server.folder / "outside.png"
    PIL.Image.new("RGB", (8, 8)).save(outside)
    folder.mkdir(exist_ok=True)
    (folder / "link.png").symlink_to(outside)
    places = outside, folder / "../../outside.png", folder / "link.png", "/images/..", "absent.png"
    errors = [error_of(animate(server, place)) for place in places]
    assert errors == [errors[0]] * len(places)
    assert errors[0]["param"] == FIELD


def test_the_longest_prompt_takes_no_longer_and_stays_in_its_box():
    scene = Scene(PIL.Image.new("RGB", (8, 8)), "W" * 256, ("Жёлтый " * 100 + "W" * 2000)[:2000])
    frames = scene.frames()
    first = np.asarray(next(frames))
    *_, last = (np.asarray(next(frames)) for _ in range(4 * 24))
    changed = (first != last).any(axis=2)
    assert changed[PROMPT].sum() == changed.sum() > 0
    assert (np.asarray(next(frames))[PROMPT] != last[PROMPT]).sum() < 300  # only the cursor goes


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(animator, "find_spec", lambda _: None)
    with pytest.raises(LoadError, match=r"\[images\]"):
        asyncio.run(animator.Animator().render(Image(b"", FIELD), "", ""))


def test_few_run_at_once_and_leaving_ends_them(monkeypatch):
    command = [sys.executable, "-c", "import time; time.sleep(60)"]
    monkeypatch.setattr(animator, "find_spec", lambda _: True)
    monkeypatch.setattr(animator, "_COMMAND", command)

    def processes():
        return [child for child in psutil.Process().children() if child.cmdline() == command]

    async def crowd():
        render, image = animator.Animator().render, Image(b"", FIELD)
        most = limits.ANIMATIONS_AT_ONCE + limits.ANIMATIONS_WAITING
        tasks = [asyncio.create_task(render(image, "", "")) for _ in range(most)]
        while not processes():
            await asyncio.sleep(0.05)
        with pytest.raises(Overloaded):
            await render(image, "", "")
        assert len(processes()) <= limits.ANIMATIONS_AT_ONCE
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    asyncio.run(crowd())
    assert not processes()

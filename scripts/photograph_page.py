"""Takes docs/page.png of a real conversation: `python -m scripts.photograph_page`.

It needs what `make test-browser` needs. The timings in the picture are this run's own.
"""

import io
import tempfile
from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE
from PIL import Image

from tests.support.backends.models import smol_folder
from tests.support.server.browser import Visit, chromium, expect
from tests.support.server.process import serving

PICTURE = Path(__file__).parents[1] / "docs" / "page.png"
WIDTH, HEIGHT = 1200, 760
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
CONVERSATIONS = (
    ["What is the capital of Scotland?"],
    ["In one sentence, why does a fire need air?"],
    [
        "Write a short Python function that turns Celsius into Fahrenheit.",
        "Which unit do scientists use instead? Answer in one sentence.",
    ],
)


def photograph(url: str) -> bytes:
    with chromium(patience_ms=300_000) as browser:
        screen = {"viewport": {"width": WIDTH, "height": HEIGHT}, "device_scale_factor": 2}
        tab = Visit(browser, url, color_scheme="dark", **screen).tab()
        tab.configure({"Temperature": 0})
        for questions in CONVERSATIONS:
            tab.go("New chat")
            expect(tab.replies).to_have_count(0)
            for question in questions:
                tab.ask(question)
        hidden = tab.page.locator(".scroller").evaluate("(it) => it.scrollHeight - it.clientHeight")
        tab.page.set_viewport_size({"width": WIDTH, "height": HEIGHT + hidden})
        tab.message.blur()
        tab.page.mouse.move(0, 0)
        return tab.page.screenshot(animations="disabled")


if __name__ == "__main__":
    smol_folder("360M")
    variables = {"HF_HUB_CACHE": HF_HUB_CACHE}
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder), "--model", MODEL, variables=variables) as server,
    ):
        picture = Image.open(io.BytesIO(photograph(server.url))).convert("RGB")
    # A palette makes the file a third as large. Without k-means it would tint the backgrounds.
    small = picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    small.save(PICTURE, optimize=True)

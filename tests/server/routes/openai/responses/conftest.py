import pytest

from tests.support.chat.conversations import CAPABLE
from tests.support.server.process import serving
from tests.support.worker.scripted_worker import scripted_model

THINKS_IF_ASKED = (
    "{{ 'Effort: ' + reasoning_effort if reasoning_effort }}"
    + CAPABLE
    + "{{ '<think>' if enable_thinking is true }}"
)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("responses")
    markers = ("<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>")
    scripted_model(folder / "m.gguf", template=THINKS_IF_ASKED, markers=markers, vision=True)
    flags = ("--model", "m.gguf", "--context", 4096, "--top-p", 0.5, "--num-draft-tokens", 0)
    with serving(folder, *flags, scripted=True) as running:
        yield running

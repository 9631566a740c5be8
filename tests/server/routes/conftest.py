import pytest

from tests.support.chat.conversations import CAPABLE
from tests.support.server.process import serving
from tests.support.worker.scripted_worker import scripted_model

TEMPLATE = (
    "{{ bos_token }}{{ 'Effort: ' + reasoning_effort if reasoning_effort in ('low', 'high') }}"
    + CAPABLE
    + "{% if enable_thinking is defined %}"
    "{{ '<think>\n' if enable_thinking else '<think></think>' }}"
    "{% endif %}"
)
INFILL = ("<|before|>", "<|after|>", "<|middle|>")


@pytest.fixture(scope="session")
def able(tmp_path_factory):
    """A scripted model that calls, thinks, sees and fills in, with 2,048 tokens of context."""
    folder = tmp_path_factory.mktemp("able")
    markers = ("<s>", "<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>", *INFILL)
    vocabulary = {"markers": markers, "bos": "<s>", "infill": INFILL}
    scripted_model(folder / "able.gguf", template=TEMPLATE, vision=True, **vocabulary)
    cut = scripted_model(folder / "cut.gguf", load_error="It is cut off.")
    flags = ("--model", "able.gguf", "--alias", f"cut={cut}", "--context", 2048, "--temp", 0)
    with serving(folder, *flags, "--num-draft-tokens", 0, scripted=True) as server:
        yield server

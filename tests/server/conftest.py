import pytest

from tests.support.backends.models import smol_gguf
from tests.support.server.process import serving
from tests.support.worker.scripted_worker import scripted_model


@pytest.fixture(scope="session")
def scripted(tmp_path_factory):
    """A server with 1,024 tokens of context, in which a token is a byte."""
    folder = tmp_path_factory.mktemp("scripted")
    (folder / "models").mkdir()
    scripted_model(folder / "models" / "bytes.gguf")
    flags = ("--model", "models/bytes.gguf", "--context", 1024, "--num-draft-tokens", 0)
    with serving(folder, *flags, scripted=True) as server:
        yield server


@pytest.fixture(scope="session")
def smol(tmp_path_factory):
    flags = ("--model", smol_gguf(), "--deterministic", "--threads", 1, "--context", 1024)
    with serving(tmp_path_factory.mktemp("smol"), *flags) as server:
        yield server

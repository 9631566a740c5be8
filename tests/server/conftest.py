import pytest

from tests.support.scripted_worker import scripted_model
from tests.support.server import serving


@pytest.fixture(scope="session")
def scripted(tmp_path_factory):
    """A server with 1,024 tokens of context, in which a token is a byte."""
    folder = tmp_path_factory.mktemp("scripted")
    (folder / "models").mkdir()
    scripted_model(folder / "models" / "bytes.gguf")
    flags = ("--model", "models/bytes.gguf", "--context", 1024, "--num-draft-tokens", 0)
    with serving(folder, *flags, scripted=True) as server:
        yield server

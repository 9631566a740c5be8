import signal

import pytest

pytest.register_assert_rewrite(
    "tests.support.backends.runner_contract", "tests.support.models.fixtures"
)

# A shell starts background jobs with Ctrl-C ignored, which the tests' children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("INGLE_HOME", str(tmp_path / "ingle-home"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))

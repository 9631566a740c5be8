import pytest


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("INGLE_HOME", str(tmp_path / "ingle-home"))

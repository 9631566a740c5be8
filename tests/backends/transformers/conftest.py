import pytest


@pytest.fixture(scope="session", autouse=True)
def bitsandbytes_without_the_hub():
    """Before peft imports it in its own way."""
    from ingle.backends.transformers import loading

    loading.quieten()
    loading.import_bitsandbytes()

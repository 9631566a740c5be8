import pytest

from ingle.settings import ModelOptions


@pytest.fixture(scope="session", autouse=True)
def bitsandbytes_without_the_hub():
    """Before peft imports it in its own way."""
    from ingle.backends.transformers import loading

    loading.set_up_libraries(ModelOptions())
    loading.import_bitsandbytes()

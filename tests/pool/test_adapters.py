from pathlib import Path

import pytest

from ingle.errors import InvalidRequest, SettingsError
from ingle.models.names import Names
from ingle.pool.adapters import AdapterNames
from ingle.pool.pool import Pool
from ingle.settings import ModelOptions, Settings


def test_a_request_means_only_what_the_settings_name():
    adapters = AdapterNames(ModelOptions(adapter_path="/own", adapter=("sql=/lora/a=b",)))
    for name in (None, "default_model", "/own"):
        assert adapters.resolve(name).path == Path("/own")
    assert adapters.resolve("sql").path == Path("/lora/a=b")
    assert adapters.resolve("none") is None
    assert [source.name for source in adapters.all] == ["/own", "sql"]
    with pytest.raises(InvalidRequest, match="Choose from: /own, sql, none") as failure:
        adapters.resolve("/lora/a=b")
    assert failure.value.param == "adapters"
    assert AdapterNames(ModelOptions()).resolve("default_model") is None


def test_the_servers_adapters_belong_to_the_default_model():
    sections = {"acme/own": {"adapter": ("b=/b",)}}
    names = Names(
        Settings(model="acme/main", adapter_path="/a", adapter=("c=/c",), models=sections)
    )
    found = [AdapterNames(names.options(f"acme/{name}")).all for name in ("main", "own", "other")]
    assert [[source.name for source in each] for each in found] == [["/a", "c"], ["b"], []]


@pytest.mark.parametrize("entries", [("/a",), ("=/a",), ("none=/a",), ("a=/a", "a=/b")])
def test_a_bad_entry_stops_the_start(entries):
    with pytest.raises(SettingsError, match="adapter"):
        Pool(Settings(models={"acme/other": {"adapter": entries}}))

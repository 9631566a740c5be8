import math

import pytest

import ingle
from tests.support.backends.embedders import tiny_bert


def test_embeddings(tmp_path):
    with ingle.load(tiny_bert(tmp_path / "bert"), quantize="none", threads=1) as model:
        both = model.embed(["a b c", "x y"])
        assert both[1] == pytest.approx(model.embed(iter(["x y"]))[0], abs=1e-3)
        assert both[0] != pytest.approx(both[1], abs=1e-3)
        [short] = model.embed(["a b c"], dimensions=4)
        assert (len(short), math.hypot(*short)) == (4, pytest.approx(1))
        assert model.embed([]) == []
        with pytest.raises(ingle.IngleError, match=r"texts\[1\] must be a str"):
            model.embed(["a", None])

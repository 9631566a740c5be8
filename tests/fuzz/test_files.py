"""Damaged files: models' headers, cache entries and the input of a batch."""

import json
import struct
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingle.bulk.batch.records import Records
from ingle.bulk.batch.rows import BadRow
from ingle.bulk.batch.template import RecordTemplate
from ingle.bulk.batch.texts import BadFile, TextFile
from ingle.engine.kv_cache.entry import CacheEntry, read_entry, write_entry
from ingle.engine.tokens import pack
from ingle.fileformats.gguf_header import GgufHeader, read_gguf
from ingle.fileformats.safetensors_header import summary
from ingle.kv_cache_format import Damaged
from tests.support.fuzzing import damaged, fuzzing, mutated


def sized(data):
    return struct.pack("<Q", len(data)) + data


GGUF = b"".join(
    [
        b"GGUF" + struct.pack("<IQQ", 3, 1, 3),
        sized(b"name") + struct.pack("<I", 8) + sized(b"tiny"),
        sized(b"tokens") + struct.pack("<IIQ", 9, 8, 2) + sized(b"a") + sized(b"b"),
        sized(b"scores") + struct.pack("<IIQff", 9, 6, 2, 0, 1),
        sized(b"weight") + struct.pack("<IQQIQ", 2, 3, 4, 0, 0),
    ]
)
TABLE = {"__metadata__": {"format": "pt"}, "weight": {"dtype": "F32", "shape": [3, 4]}}


def test_the_undamaged_headers_are_read(tmp_path):
    (file := tmp_path / "model").write_bytes(GGUF)
    header = read_gguf(file)
    assert header.metadata == {"name": "tiny"}
    assert {name: tensor.values for name, tensor in header.tensors.items()} == {"weight": 12}
    file.write_bytes(sized(json.dumps(TABLE).encode()))
    assert summary(file) == ("pt", 12)


@fuzzing
@given(data=damaged(GGUF))
def test_a_damaged_gguf_header_never_raises(tmp_path, data):
    (file := tmp_path / "model").write_bytes(data)
    assert isinstance(read_gguf(file), GgufHeader)


@fuzzing
@given(
    data=damaged(sized(json.dumps(TABLE).encode()))
    | mutated(TABLE).map(lambda table: sized(json.dumps(table).encode()))
)
def test_a_damaged_safetensors_header_never_raises(tmp_path, data):
    (file := tmp_path / "model").write_bytes(data)
    assert isinstance(summary(file)[1], int)


def test_a_shape_that_is_no_finite_number_is_damage(tmp_path):
    (file := tmp_path / "model").write_bytes(sized(b'{"weight": {"shape": [1e999]}}'))
    assert summary(file) == (None, 0)


@fuzzing
@given(data=st.data())
def test_a_damaged_cache_file_is_never_taken_for_another_entry(tmp_path, data):
    write_entry(file := tmp_path / "name", CacheEntry("name", 256, pack([1, 2, 3]), b"state"))
    file.write_bytes(data.draw(damaged(file.read_bytes())))
    with suppress(Damaged):
        entry = read_entry(file)
        assert (entry.start, list(entry.tokens), bytes(entry.snapshot)) == (
            256,
            [1, 2, 3],
            b"state",
        )


BATCH_INPUTS = {
    "in.csv": 'id,text\r\n1,"é, ""b""\nc"\r\n2,d\r\n'.encode(),
    "wide.csv": "id\ttext\n1\té\n".encode("utf-16"),
    "in.jsonl": '{"text": "é"}\n{"text": [1, null]}\n'.encode(),
}


@pytest.mark.parametrize("name", BATCH_INPUTS)
@fuzzing
@given(data=st.data())
def test_a_damaged_batch_input_gives_prompts_or_is_refused(tmp_path, name, data):
    (path := tmp_path / name).write_bytes(data.draw(damaged(BATCH_INPUTS[name])))
    template = RecordTemplate("Read {{ text }}")
    with suppress(BadFile), closing(TextFile(path, None)) as file:
        for row in Records(file, template, None, print).rows():
            with suppress(BadRow):
                assert row.error or template.render(row.record).encode().startswith(b"Read ")

"""Ingle's reader of GGUF headers against that of the installed llama.cpp."""

import struct
from ctypes import c_int64, c_size_t, c_void_p

import pytest

from ingle.fileformats.gguf_header import read_gguf
from tests.support.backends.gguf_calls import function, open_gguf


def sized(data):
    return struct.pack("<Q", len(data)) + data


@pytest.mark.parametrize("alignment", [32, 256])
def test_a_tensor_of_each_type_lies_where_llama_cpp_finds_it(tmp_path, alignment):
    file, known = tmp_path / "one.gguf", 0
    start = b"GGUF" + struct.pack("<IQQ", 3, 1, 1)
    start += sized(b"general.alignment") + struct.pack("<II", 4, alignment)
    for kind in range(128):
        file.write_bytes(
            start + sized(b"t") + struct.pack("<IQQIQ", 2, 512, 3, kind, 0) + bytes(2**14)
        )
        tensor = read_gguf(file).tensors["t"]
        if handle := open_gguf(file):
            known += 1
            size = function("gguf_get_tensor_size", c_size_t, c_void_p, c_int64)(handle, 0)
            offset = function("gguf_get_data_offset", c_size_t, c_void_p)(handle)
            function("gguf_free", None, c_void_p)(handle)
            assert (tensor.size, tensor.offset, tensor.rows) == (size, offset, 3), kind
    assert known > 30

"""llama.cpp's own reader of GGUF headers, which the binding does not declare."""

import os
from ctypes import CFUNCTYPE, Structure, c_bool, c_char_p, c_void_p, cast

from ingle.backends.ggml.binding.libllama import library


class _Params(Structure):
    _fields_ = (("no_alloc", c_bool), ("context", c_void_p))


def function(name, *types):
    return cast(library().symbol(name), CFUNCTYPE(*types))


def open_gguf(path):
    opening = function("gguf_init_from_file", c_void_p, c_char_p, _Params)
    return opening(os.fsencode(path), _Params(no_alloc=True))

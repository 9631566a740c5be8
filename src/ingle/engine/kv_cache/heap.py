"""Gives the system back the memory that dropped cache entries leave."""

import ctypes
import sys


def release_free_pages() -> None:
    """glibc keeps the holes between live entries, and entries of other sizes fill them badly."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))

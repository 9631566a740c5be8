# llama-cpp-python forces llama.cpp's `common` library on in CMake's cache. Ingle never loads it, and
# it has some of the slowest files to compile. A plain variable goes before the cache.
set(LLAMA_BUILD_COMMON OFF)

"""GGUF models on llama.cpp's C API."""

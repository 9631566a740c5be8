"""Reads a model's files: GGUF, safetensors and the JSON files beside them."""

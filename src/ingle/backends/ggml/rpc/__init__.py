"""Splits a model's layers over several machines, through ggml's RPC."""

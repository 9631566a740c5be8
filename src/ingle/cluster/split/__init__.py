"""Runs one model on several nodes, through ggml's RPC."""

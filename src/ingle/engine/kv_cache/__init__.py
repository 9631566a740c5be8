"""The KV cache of earlier prompts, kept in RAM and on disk and found again by its tokens."""

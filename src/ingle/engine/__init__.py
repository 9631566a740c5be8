"""Scheduling, sampling, speculative decoding and the KV cache. Handles token ids, never text."""

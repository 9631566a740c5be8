"""Scheduling, sampling, drafting and the prefix cache. Handles token ids, never text."""

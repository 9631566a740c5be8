"""Computed state, kept in RAM and on disk and found again by its tokens."""

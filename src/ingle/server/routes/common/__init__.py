"""The request fields and helpers that several dialects share. It has no routes."""

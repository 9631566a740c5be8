"""Stresses servers that it starts on loopback. Linux only. See docs/tested.md."""
